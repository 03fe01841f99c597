locals {
  federated = { for name, cluster in local.reached : name => cluster if cluster.oidc_issuer != null }
  pools     = "projects/${local.project_number}/locations/global/workloadIdentityPools"

  # Each cluster has its own pool. A principal is a pool plus a subject, and every forwarder has the same subject.
  pool_ids = { for name in keys(local.federated) : name => "wakeline-${substr(sha256(name), 0, 16)}${var.identity_pool_suffix}" }

  forwarder_subject = "system:serviceaccount:wakeline-system:wakeline-forwarder"

  # GKE makes this pool, in the cluster's own project.
  gke_pools = {
    for name, cluster in local.reached : name => (
      cluster.project == null
      ? "${local.pools}/${var.project}.svc.id.goog"
      : "projects/${data.google_project.cluster[cluster.project].number}/locations/global/workloadIdentityPools/${cluster.project}.svc.id.goog"
    )
  }

  forwarders = {
    for name, cluster in local.reached : name => (
      cluster.oidc_issuer == null
      ? "principal://iam.googleapis.com/${local.gke_pools[name]}/subject/ns/wakeline-system/sa/wakeline-forwarder"
      : "principal://iam.googleapis.com/${local.pools}/${local.pool_ids[name]}/subject/${local.forwarder_subject}"
    )
  }
}

# Only a warning, since a GKE cluster in this project may legitimately be reached by kubeconfig.
check "forwarder_identity" {
  assert {
    condition     = alltrue([for cluster in local.reached : cluster.server != null || cluster.oidc_issuer != null || cluster.project != null])
    error_message = "A cluster with no server, oidc_issuer or project is taken for a GKE cluster of ${var.project}. If it is not, its forwarder cannot publish: give it oidc_issuer, or project."
  }
}

resource "google_iam_workload_identity_pool" "cluster" {
  for_each = local.federated

  project                   = var.project
  workload_identity_pool_id = local.pool_ids[each.key]
  description               = "The wakeline forwarder of ${each.key}"

  depends_on = [time_sleep.services]
}

resource "google_iam_workload_identity_pool_provider" "cluster" {
  for_each = local.federated

  project                            = var.project
  workload_identity_pool_id          = google_iam_workload_identity_pool.cluster[each.key].workload_identity_pool_id
  workload_identity_pool_provider_id = "cluster"
  attribute_mapping                  = { "google.subject" = "assertion.sub" }

  # No other account of the cluster may sign in.
  attribute_condition = "assertion.sub == '${local.forwarder_subject}'"

  oidc {
    issuer_uri = each.value.oidc_issuer
    jwks_json  = each.value.oidc_jwks_json
  }
}

# A forwarder can publish to its cluster's two topics, and nothing else.
resource "google_pubsub_topic_iam_member" "forwarder" {
  for_each = { for pair in setproduct(keys(local.reached), ["keys", "heartbeat"]) : join("/", pair) => pair }

  project = var.project
  topic   = each.value[1] == "keys" ? google_pubsub_topic.cluster[each.value[0]].name : google_pubsub_topic.heartbeat[each.value[0]].name
  role    = "roles/pubsub.publisher"
  member  = local.forwarders[each.value[0]]

  depends_on = [google_iam_workload_identity_pool.cluster]
}

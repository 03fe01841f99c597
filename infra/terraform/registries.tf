locals {
  has_sources = anytrue([for cluster in var.clusters : contains(cluster.modules, "sources")])

  registry_projects = local.has_sources ? coalesce(var.registry_projects, tomap({ (var.project) = { create_topic = true } })) : {}

  # Artifact Registry serves each of these hosts from a repository of the same name.
  gcr_locations = { "gcr.io" = "us", "us.gcr.io" = "us", "eu.gcr.io" = "europe", "asia.gcr.io" = "asia" }

  # [location, project, repository] of each entry of source_identity that is in Artifact Registry.
  lent_repositories = {
    for parts in distinct(flatten([
      for grant in var.source_identity : [
        [for found in regexall("^([a-z0-9-]+)-docker\\.pkg\\.dev/([^/]+)/([^/]+)", grant.repository) : join("/", found)],
        [for found in regexall("^((?:us\\.|eu\\.|asia\\.)?gcr\\.io)/([^/]+)", grant.repository) : "${local.gcr_locations[found[0]]}/${found[1]}/${found[0]}"],
      ]
    ])) : parts => split("/", parts)
  }
}

# Artifact Registry publishes to the topic of this name in its own project, if there is one.
resource "google_pubsub_topic" "gcr" {
  for_each = { for project, settings in local.registry_projects : project => settings if settings.create_topic }

  project = each.key
  name    = "gcr"

  depends_on = [time_sleep.services]
}

resource "google_pubsub_subscription" "gcr" {
  for_each = local.registry_projects

  project              = var.project
  name                 = "wakeline.gcr.${replace(each.key, ":", ".")}"
  topic                = "projects/${each.key}/topics/gcr"
  ack_deadline_seconds = local.functions["gcr"].timeout

  # After an hour, every Source has polled by itself.
  message_retention_duration = "3600s"

  # A quiet registry sends nothing, and the default would delete its subscription after 31 days.
  expiration_policy {
    ttl = ""
  }

  push_config {
    push_endpoint = google_cloudfunctions2_function.this["gcr"].service_config[0].uri

    oidc_token {
      service_account_email = google_service_account.caller["gcr"].email
    }
  }

  retry_policy {
    minimum_backoff = "10s"
    maximum_backoff = "600s"
  }

  depends_on = [google_pubsub_topic.gcr]
}

# Lets Pub/Sub sign the push's token.
resource "google_service_account_iam_member" "gcr_push_token" {
  count = length(local.registry_projects) > 0 ? 1 : 0

  service_account_id = google_service_account.caller["gcr"].name
  role               = "roles/iam.serviceAccountTokenCreator"
  member             = local.pubsub_agent

  depends_on = [google_pubsub_topic.dead_letters]
}

# gcr wakes a Source through its cluster's own topic.
resource "google_pubsub_topic_iam_member" "wake_sources" {
  for_each = { for name, cluster in local.reached : name => cluster if contains(cluster.modules, "sources") && length(local.registry_projects) > 0 }

  project = var.project
  topic   = google_pubsub_topic.cluster[each.key].name
  role    = "roles/pubsub.publisher"
  member  = "serviceAccount:${google_service_account.function["gcr"].email}"
}

# reconcile pulls with its own identity, and may read only the repositories that source_identity lists.
resource "google_artifact_registry_repository_iam_member" "pull" {
  for_each = local.lent_repositories

  location   = each.value[0]
  project    = each.value[1]
  repository = each.value[2]
  role       = "roles/artifactregistry.reader"
  member     = "serviceAccount:${google_service_account.function["reconcile"].email}"
}

locals {
  bundles = coalesce(var.bundles, "${path.module}/../../dist/functions")

  is_needed = { gcr = length(local.registry_projects) > 0, receive = length(var.inbound_webhooks) > 0 }
  functions = { for name, function in local.every_function : name => function if lookup(local.is_needed, name, true) }

  # Their callers cannot sign in to Google, so they check a secret themselves, and can only read the clusters.
  public_functions = ["admit", "receive"]

  every_function = {
    # A reconcile may outlive its ack deadline. That is harmless, and cutting it off would waste its work.
    reconcile = { memory = "1Gi", concurrency = 20, timeout = 2 * local.subscription.ackDeadlineSeconds, min_instances = 0 }
    # The API server gives up after 10 s.
    admit = { memory = "512Mi", concurrency = 80, timeout = 30, min_instances = var.admit_min_instances }
    # Long enough for every dead cluster of a large fleet to time out.
    restart = { memory = "512Mi", concurrency = 10, timeout = 180, min_instances = 0 }
    # gcr lists the Sources in each cluster, and an unreachable cluster uses up a whole request timeout.
    gcr = { memory = "512Mi", concurrency = 10, timeout = 120, min_instances = 0 }
    # receive does the same for Git hosts' webhooks, but those give up after 10 s.
    receive = { memory = "512Mi", concurrency = 10, timeout = 30, min_instances = 0 }
  }

  # Cloud Run derives this address from the name, so the fleet file can hold it before the function exists.
  admit_url = "https://wakeline-admit-${local.project_number}.${var.region}.run.app"
}

resource "google_storage_bucket" "source" {
  project                     = var.project
  name                        = "wakeline-source-${local.project_number}"
  location                    = var.region
  uniform_bucket_level_access = true
  public_access_prevention    = "enforced"

  depends_on = [time_sleep.services]
}

# The name includes the archive's hash, because only a new name makes the function redeploy.
resource "google_storage_bucket_object" "source" {
  for_each = local.functions

  bucket = google_storage_bucket.source.name
  name   = "${each.key}-${filesha256("${local.bundles}/${each.key}.zip")}.zip"
  source = "${local.bundles}/${each.key}.zip"
}

# Wait for new grants to take effect. A build or an instance that starts sooner fails.
resource "time_sleep" "grants" {
  create_duration = "60s"

  # A new cluster's kubeconfig brings new grants.
  triggers = { grants = sha256(join(",", keys(google_secret_manager_secret_iam_member.function))) }

  depends_on = [google_project_iam_member.build]
}

resource "google_cloudfunctions2_function" "this" {
  for_each = local.functions

  project  = var.project
  location = var.region
  name     = "wakeline-${each.key}"

  build_config {
    runtime         = "nodejs24"
    entry_point     = each.key
    service_account = google_service_account.build.id

    # The bundle is already built.
    environment_variables = { GOOGLE_NODE_RUN_SCRIPTS = "" }

    source {
      storage_source {
        bucket = google_storage_bucket.source.name
        object = google_storage_bucket_object.source[each.key].name
      }
    }
  }

  service_config {
    service_account_email = google_service_account.function[each.key].email
    available_memory      = each.value.memory
    timeout_seconds       = each.value.timeout
    min_instance_count    = each.value.min_instances
    max_instance_count    = var.max_instances

    # Concurrency above 1 needs a whole CPU.
    available_cpu                    = "1"
    max_instance_request_concurrency = each.value.concurrency

    # Pub/Sub and Cloud Scheduler of the same project count as internal.
    ingress_settings = contains(local.public_functions, each.key) ? "ALLOW_ALL" : "ALLOW_INTERNAL_ONLY"

    vpc_connector                 = var.vpc_connector
    vpc_connector_egress_settings = var.vpc_connector == null ? null : var.vpc_egress

    environment_variables = merge({
      GOOGLE_CLOUD_PROJECT = var.project
      WAKELINE_REGION      = var.region
      WAKELINE_FLEET       = local.fleet_folder
    }, { for service in google_cloud_run_v2_service.render : "WAKELINE_RENDER_URL" => service.uri if each.key == "reconcile" })

    # A volume follows the latest version, so an edit needs no new deployment.
    dynamic "secret_volumes" {
      for_each = { for id, secret in local.secrets : id => secret if contains(secret.readers, each.key) }

      content {
        project_id = var.project
        secret     = google_secret_manager_secret.this[secret_volumes.key].secret_id
        mount_path = secret_volumes.value.folder

        versions {
          version = "latest"
          path    = secret_volumes.value.file
        }
      }
    }
  }

  depends_on = [
    time_sleep.grants,
    google_secret_manager_secret_version.fleet,
    google_secret_manager_secret_version.kubeconfig,
    google_secret_manager_secret_version.notification_url,
    google_secret_manager_secret_version.notification_secret,
    google_secret_manager_secret_version.notification_authorization,
    google_secret_manager_secret_version.inbound_webhook,
    google_secret_manager_secret_version.proxy_login,
    google_secret_manager_secret_version.admit_kubeconfig,
    google_secret_manager_secret_version.prometheus_token,
  ]
}

# Keep admit out of Cloud Run's request log, since its URLs hold the clusters' secrets. It logs each review itself.
resource "google_logging_project_exclusion" "admit_requests" {
  project = var.project
  name    = "wakeline-admit-requests"
  filter  = "resource.type = \"cloud_run_revision\" AND resource.labels.service_name = \"wakeline-admit\" AND log_id(\"run.googleapis.com/requests\")"

  depends_on = [time_sleep.services]
}

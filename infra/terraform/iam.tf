resource "google_service_account" "function" {
  for_each = local.functions

  project      = var.project
  account_id   = "wakeline-${each.key}"
  display_name = "wakeline: runs the ${each.key} function"

  depends_on = [time_sleep.services]
}

# Pub/Sub calls reconcile and gcr, and Cloud Scheduler calls restart, each as an account that can do nothing else.
resource "google_service_account" "caller" {
  for_each = setsubtract(keys(local.functions), local.public_functions)

  project      = var.project
  account_id   = "wakeline-${each.key}-caller"
  display_name = "wakeline: calls the ${each.key} function"

  depends_on = [time_sleep.services]
}

resource "google_service_account" "build" {
  project      = var.project
  account_id   = "wakeline-build"
  display_name = "wakeline: builds the functions"

  depends_on = [time_sleep.services]
}

# To read the source, store the image and write the build's log. The platform copies the source to a bucket of its own.
resource "google_project_iam_member" "build" {
  for_each = toset(["roles/storage.objectViewer", "roles/artifactregistry.writer", "roles/logging.logWriter"])

  project = var.project
  role    = each.key
  member  = "serviceAccount:${google_service_account.build.email}"
}

resource "google_cloud_run_v2_service_iam_member" "invoker" {
  for_each = { for name, function in local.functions : name => function if !contains(local.public_functions, name) || var.admit_all_users }

  project  = var.project
  location = var.region
  name     = google_cloudfunctions2_function.this[each.key].name
  role     = "roles/run.invoker"

  # API servers and Git hosts call anonymously.
  member = contains(local.public_functions, each.key) ? "allUsers" : "serviceAccount:${google_service_account.caller[each.key].email}"
}

resource "google_secret_manager_secret_iam_member" "function" {
  for_each = {
    for pair in setproduct(keys(local.secrets), keys(local.functions)) : join("/", pair) => pair
    if contains(local.secrets[pair[0]].readers, pair[1])
  }

  project   = var.project
  secret_id = google_secret_manager_secret.this[each.value[0]].secret_id
  role      = "roles/secretmanager.secretAccessor"
  member    = "serviceAccount:${google_service_account.function[each.value[1]].email}"
}

locals {
  # Only enough to connect through GKE's DNS endpoint and authenticate. The cluster's RBAC decides the rest.
  connect_permissions = ["container.clusters.connect", "container.clusters.get"]

  other_projects = toset([
    for cluster in local.reached : cluster.project
    if cluster.server != null && coalesce(cluster.project, var.project) != var.project
  ])
}

resource "google_project_iam_custom_role" "connect" {
  project     = var.project
  role_id     = "wakelineClusterConnect"
  title       = "wakeline: connect to clusters"
  permissions = local.connect_permissions

  depends_on = [time_sleep.services]
}

resource "google_project_iam_member" "connect" {
  for_each = local.functions

  project = var.project
  role    = google_project_iam_custom_role.connect.name
  member  = "serviceAccount:${google_service_account.function[each.key].email}"
}

# A custom role can be granted only in its own project. The id is unique to this installation, so several can share one.
resource "google_project_iam_custom_role" "connect_elsewhere" {
  for_each = local.other_projects

  project     = each.key
  role_id     = "wakelineClusterConnect${local.project_number}"
  title       = "wakeline in ${var.project}: connect to clusters"
  permissions = local.connect_permissions

  depends_on = [time_sleep.services]
}

resource "google_project_iam_member" "connect_elsewhere" {
  for_each = { for pair in setproduct(local.other_projects, keys(local.functions)) : join("/", pair) => pair }

  project = each.value[0]
  role    = google_project_iam_custom_role.connect_elsewhere[each.value[0]].name
  member  = "serviceAccount:${google_service_account.function[each.value[1]].email}"
}

# Managed Prometheus is read through the project that its address names.
resource "google_project_iam_member" "read_metrics" {
  for_each = toset(flatten([
    for entry in local.prometheus : regexall("^https://monitoring\\.googleapis\\.com/v1/projects/([^/]+)/", entry.prometheus.url)
    if entry.prometheus.googleCredentials
  ]))

  project = each.key
  role    = "roles/monitoring.viewer"
  member  = "serviceAccount:${google_service_account.function["reconcile"].email}"
}

# Lets a reconcile in a member cluster wake the rollout on the hub.
resource "google_pubsub_topic_iam_member" "notify_hub" {
  for_each = { for name, cluster in local.reached : name => cluster if cluster.hub }

  project = var.project
  topic   = google_pubsub_topic.cluster[each.key].name
  role    = "roles/pubsub.publisher"
  member  = "serviceAccount:${google_service_account.function["reconcile"].email}"
}

# Lets Pub/Sub sign the push's token.
resource "google_service_account_iam_member" "push_token" {
  service_account_id = google_service_account.caller["reconcile"].name
  role               = "roles/iam.serviceAccountTokenCreator"
  member             = local.pubsub_agent

  depends_on = [google_pubsub_topic.dead_letters]
}

# Without these two, Pub/Sub neither counts attempts nor moves dead letters.
resource "google_pubsub_topic_iam_member" "dead_letters" {
  project = var.project
  topic   = google_pubsub_topic.dead_letters.name
  role    = "roles/pubsub.publisher"
  member  = local.pubsub_agent
}

resource "google_pubsub_subscription_iam_member" "dead_letters" {
  for_each = local.reached

  project      = var.project
  subscription = google_pubsub_subscription.cluster[each.key].name
  role         = "roles/pubsub.subscriber"
  member       = local.pubsub_agent
}

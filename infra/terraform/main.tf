# This is read at plan time, so the Resource Manager API must already be enabled. Deferring the read would leave most
# names unknown in the plan.
data "google_project" "this" {
  project_id = var.project
}

data "google_project" "cluster" {
  for_each = toset([for cluster in local.reached : cluster.project if cluster.project != null])

  project_id = each.key
}

locals {
  project_number = data.google_project.this.number
  pubsub_agent   = "serviceAccount:service-${local.project_number}@gcp-sa-pubsub.iam.gserviceaccount.com"

  # Shared with the emulator: a test compares the two.
  subscription = jsondecode(file("${path.module}/subscription.json"))
}

resource "google_project_service" "this" {
  for_each = toset([
    "artifactregistry", "cloudbuild", "cloudfunctions", "cloudresourcemanager", "cloudscheduler", "container", "iam",
    "iamcredentials", "logging", "monitoring", "pubsub", "run", "secretmanager", "storage", "sts",
  ])

  project = var.project
  service = "${each.key}.googleapis.com"

  # Other things in the project may use them.
  disable_on_destroy = false
}

# An API refuses calls for a while after it reports that it is on. Everything else waits for this.
resource "time_sleep" "services" {
  create_duration = "60s"

  depends_on = [google_project_service.this]
}

data "google_project" "this" {
  project_id = var.project
}

locals {
  project_number = data.google_project.this.number
  pubsub_agent   = "serviceAccount:service-${local.project_number}@gcp-sa-pubsub.iam.gserviceaccount.com"

  # Shared with the emulator: a test compares the two.
  subscription = jsondecode(file("${path.module}/subscription.json"))
}

resource "google_project_service" "this" {
  for_each = toset([
    "artifactregistry", "cloudbuild", "cloudfunctions", "cloudscheduler", "iam", "iamcredentials", "monitoring", "pubsub",
    "run", "secretmanager", "storage", "sts",
  ])

  project = var.project
  service = "${each.key}.googleapis.com"

  # Other things in the project may use them.
  disable_on_destroy = false
}

# Helm and Kustomize run what a repository's authors wrote, so their account holds no role at all.
resource "google_service_account" "render" {
  count = var.render_image == null ? 0 : 1

  project      = var.project
  account_id   = "wakeline-render"
  display_name = "wakeline: runs Helm and Kustomize, with no rights"

  depends_on = [time_sleep.services]
}

resource "google_cloud_run_v2_service" "render" {
  count = var.render_image == null ? 0 : 1

  project             = var.project
  location            = var.region
  name                = "wakeline-render"
  deletion_protection = false

  # A function's call counts as internal only through a VPC, so ingress is open. IAM admits only reconcile.
  ingress = "INGRESS_TRAFFIC_ALL"

  template {
    service_account = google_service_account.render[0].email
    # The limit on a program's memory needs a real Linux kernel.
    execution_environment            = "EXECUTION_ENVIRONMENT_GEN2"
    max_instance_request_concurrency = 2
    timeout                          = "90s"

    scaling {
      min_instance_count = 0
      max_instance_count = var.max_instances
    }

    containers {
      image   = var.render_image
      command = ["node", "/app/wakeline.js"]
      args    = ["serve", "render", "--address", "0.0.0.0", "--port", "8080"]

      # Room for two programs of 512 MiB each, and for their files, since the file system is in memory.
      resources {
        limits   = { cpu = "2", memory = "2Gi" }
        cpu_idle = true
      }
    }
  }
}

resource "google_cloud_run_v2_service_iam_member" "render" {
  count = var.render_image == null ? 0 : 1

  project  = var.project
  location = var.region
  name     = google_cloud_run_v2_service.render[0].name
  role     = "roles/run.invoker"
  member   = "serviceAccount:${google_service_account.function["reconcile"].email}"
}

# Lets reconcile decrypt with the SOPS keys that are listed in the clusters' settings for the stacks module.
resource "google_kms_crypto_key_iam_member" "sops" {
  for_each = toset(flatten([
    for cluster in local.reached : try(jsondecode(cluster.module_settings_json["stacks"]).kmsKeys[*].key, [])
  ]))

  crypto_key_id = each.key
  role          = "roles/cloudkms.cryptoKeyDecrypter"
  member        = "serviceAccount:${google_service_account.function["reconcile"].email}"
}

resource "google_cloud_scheduler_job" "restart" {
  for_each = var.restart_jobs

  project          = var.project
  region           = var.region
  name             = each.key
  schedule         = each.value.schedule
  time_zone        = each.value.time_zone
  attempt_deadline = "${local.functions.restart.timeout}s"

  # The call fails while the hub, or the only cluster, is unreachable. A retry never restarts a workload twice.
  retry_config {
    retry_count          = 5
    min_backoff_duration = "30s"
  }

  http_target {
    uri         = google_cloudfunctions2_function.this["restart"].service_config[0].uri
    http_method = "POST"
    headers     = { "Content-Type" = "application/json" }

    body = base64encode(jsonencode(merge({
      clusterSelector = { matchLabels = each.value.cluster_labels }
      namespace       = each.value.namespace
      restart         = jsondecode(each.value.restart_json)
    }, { for text in compact([each.value.waves_json]) : "waves" => jsondecode(text) })))

    oidc_token {
      service_account_email = google_service_account.caller["restart"].email
    }
  }
}

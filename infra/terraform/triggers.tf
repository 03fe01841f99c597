locals {
  restart_triggers = [
    for name, trigger in var.restart_triggers : merge({
      name            = name
      topic           = trigger.topic
      filter          = trigger.filter
      clusterSelector = { matchLabels = trigger.cluster_labels }
      namespace       = trigger.namespace
      restart         = jsondecode(trigger.restart_json)
    }, { for text in compact([trigger.waves_json]) : "waves" => jsondecode(text) })
  ]
}

# The function learns the trigger from this name, and what to restart from the fleet file.
resource "google_pubsub_subscription" "trigger" {
  for_each = var.restart_triggers

  project              = var.project
  name                 = "wakeline.trigger.${each.key}"
  topic                = each.value.topic
  filter               = each.value.filter
  ack_deadline_seconds = local.functions.restart.timeout + 10

  # Well within the week for which a Restart is kept. A redelivery after that would restart the workloads again.
  message_retention_duration = "259200s"

  # Rotations may be months apart, and the default would delete the subscription after 31 days.
  expiration_policy {
    ttl = ""
  }

  push_config {
    push_endpoint = google_cloudfunctions2_function.this["restart"].service_config[0].uri

    oidc_token {
      service_account_email = google_service_account.caller["restart"].email
    }
  }

  # A message is redelivered while the hub, or its only cluster, is unreachable or paused.
  retry_policy {
    minimum_backoff = "30s"
    maximum_backoff = "600s"
  }

  # The function drops a message for a trigger that the fleet file does not list.
  depends_on = [google_secret_manager_secret_version.fleet]
}

# Lets Pub/Sub sign the push's token.
resource "google_service_account_iam_member" "trigger_token" {
  count = length(var.restart_triggers) > 0 ? 1 : 0

  service_account_id = google_service_account.caller["restart"].name
  role               = "roles/iam.serviceAccountTokenCreator"
  member             = local.pubsub_agent

  depends_on = [google_pubsub_topic.dead_letters]
}

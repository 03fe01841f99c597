locals {
  signed_receivers     = toset(nonsensitive(keys(var.notification_secrets)))
  authorized_receivers = toset(nonsensitive(keys(var.notification_authorizations)))
  addressed_receivers  = toset([for name, receiver in var.notifications : name if receiver.repository == null])

  notifications = [
    for name, receiver in var.notifications : merge({
      name            = name
      type            = receiver.type
      urlFile         = receiver.repository == null ? "../notifications/${name}-url/url" : null
      secretFile      = contains(local.signed_receivers, name) ? "../notifications/${name}-secret/secret" : null
      events          = receiver.events
      clusterSelector = receiver.cluster_labels == null ? null : { matchLabels = receiver.cluster_labels }
      namespaces      = receiver.namespaces
      }, {
      for key, value in {
        url               = receiver.repository
        appId             = receiver.app_id
        authorizationFile = contains(local.authorized_receivers, name) ? "../notifications/${name}-authorization/header" : null
      } : key => value if value != null
    })
  ]

  notification_secrets = merge(
    {
      for name in local.addressed_receivers : "notification-url-${name}" =>
      { folder = "/etc/wakeline/notifications/${name}-url", file = "url", readers = ["reconcile"] }
    },
    {
      for name in local.signed_receivers : "notification-secret-${name}" =>
      { folder = "/etc/wakeline/notifications/${name}-secret", file = "secret", readers = ["reconcile"] }
    },
    {
      for name in local.authorized_receivers : "notification-authorization-${name}" =>
      { folder = "/etc/wakeline/notifications/${name}-authorization", file = "header", readers = ["reconcile"] }
    },
  )
}

resource "google_secret_manager_secret_version" "notification_url" {
  for_each = local.addressed_receivers

  secret      = google_secret_manager_secret.this["notification-url-${each.key}"].id
  secret_data = var.notification_urls[each.key]

  lifecycle {
    create_before_destroy = true
  }
}

resource "google_secret_manager_secret_version" "notification_secret" {
  for_each = local.signed_receivers

  secret      = google_secret_manager_secret.this["notification-secret-${each.key}"].id
  secret_data = var.notification_secrets[each.key]

  lifecycle {
    create_before_destroy = true
  }
}

resource "google_secret_manager_secret_version" "notification_authorization" {
  for_each = local.authorized_receivers

  secret      = google_secret_manager_secret.this["notification-authorization-${each.key}"].id
  secret_data = var.notification_authorizations[each.key]

  lifecycle {
    create_before_destroy = true
  }
}

# This alert reads the log, so it also fires when no receiver is configured or none answers.
resource "google_monitoring_alert_policy" "failures" {
  project               = var.project
  display_name          = "wakeline: something has failed"
  combiner              = "OR"
  notification_channels = var.notification_channels

  conditions {
    display_name = "An object has failed, or a notification or a trigger's event was given up"

    condition_matched_log {
      filter = "resource.type = \"cloud_run_revision\" AND resource.labels.service_name = (\"wakeline-reconcile\" OR \"wakeline-restart\") AND ((jsonPayload.message = \"transition\" AND jsonPayload.event = \"Failed\") OR jsonPayload.message = \"notification given up\" OR jsonPayload.message = \"restart request refused\")"
    }
  }

  # A policy that matches log lines must have a rate limit.
  alert_strategy {
    notification_rate_limit {
      period = "300s"
    }
  }

  documentation {
    content = "The log line's `cluster`, `key` and `detail` say what has failed and why. `wakeline status --check` shows whether it still has."
  }

  depends_on = [time_sleep.services]
}

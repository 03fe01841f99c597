# A topic and a subscription for each cluster, so that one cluster's nacks slow no other.
resource "google_pubsub_topic" "cluster" {
  for_each = local.reached

  project = var.project
  name    = "wakeline-${each.key}"

  depends_on = [time_sleep.services]
}

# The function learns the cluster from this name.
resource "google_pubsub_subscription" "cluster" {
  for_each = local.reached

  project                 = var.project
  name                    = "wakeline-${each.key}"
  topic                   = google_pubsub_topic.cluster[each.key].id
  ack_deadline_seconds    = local.subscription.ackDeadlineSeconds
  enable_message_ordering = true

  # An idle cluster sends nothing, and the default would delete its subscription after 31 days.
  expiration_policy {
    ttl = ""
  }

  push_config {
    push_endpoint = google_cloudfunctions2_function.this["reconcile"].service_config[0].uri

    oidc_token {
      service_account_email = google_service_account.caller["reconcile"].email
    }
  }

  retry_policy {
    minimum_backoff = "${local.subscription.minimumBackoffSeconds}s"
    maximum_backoff = "${local.subscription.maximumBackoffSeconds}s"
  }

  dead_letter_policy {
    dead_letter_topic     = google_pubsub_topic.dead_letters.id
    max_delivery_attempts = local.subscription.maxDeliveryAttempts
  }
}

# A second subscription for users' orders and rollbacks, which must not wait behind the main backlog.
resource "google_pubsub_subscription" "orders" {
  for_each = local.reached

  project                 = var.project
  name                    = "wakeline-${each.key}.orders"
  topic                   = google_pubsub_topic.cluster[each.key].id
  filter                  = "attributes:order"
  ack_deadline_seconds    = local.subscription.ackDeadlineSeconds
  enable_message_ordering = true
  # The least that Pub/Sub allows. The other subscription delivers the same messages, and has the dead letters.
  message_retention_duration = "600s"

  expiration_policy {
    ttl = ""
  }

  push_config {
    push_endpoint = google_cloudfunctions2_function.this["reconcile"].service_config[0].uri

    oidc_token {
      service_account_email = google_service_account.caller["reconcile"].email
    }
  }

  retry_policy {
    minimum_backoff = "${local.subscription.minimumBackoffSeconds}s"
    maximum_backoff = "${local.subscription.maximumBackoffSeconds}s"
  }
}

# The dots keep these names from colliding with any cluster's.
resource "google_pubsub_topic" "dead_letters" {
  project = var.project
  name    = "wakeline.dead-letters"

  depends_on = [time_sleep.services]
}

# A topic with no subscription would lose the dead letters.
resource "google_pubsub_subscription" "dead_letters" {
  project                    = var.project
  name                       = "wakeline.dead-letters"
  topic                      = google_pubsub_topic.dead_letters.id
  message_retention_duration = "604800s"

  expiration_policy {
    ttl = ""
  }
}

# It has no subscription: a heartbeat only moves the topic's metrics, and invokes nothing.
resource "google_pubsub_topic" "heartbeat" {
  for_each = local.reached

  project = var.project
  name    = "wakeline.heartbeat.${each.key}"

  depends_on = [time_sleep.services]
}

locals {
  subscription_metric = "resource.type = \"pubsub_subscription\" AND metric.type = \"pubsub.googleapis.com/subscription"

  backlog_alerts = {
    backlog = {
      title = "wakeline: changes wait for over 10 minutes"
      # The threshold exceeds any one reconcile with its retries, so it means that a cluster or the function is down.
      filter    = "${local.subscription_metric}/oldest_unacked_message_age\" AND resource.labels.subscription_id = starts_with(\"wakeline-\")"
      threshold = 600
      advice    = "The subscription names the cluster. Run `wakeline doctor --cluster NAME`, and look for `nacked` in the reconcile function's log."
    }
    dead_letters = {
      title     = "wakeline: messages were given up"
      filter    = "${local.subscription_metric}/num_undelivered_messages\" AND resource.labels.subscription_id = \"${google_pubsub_subscription.dead_letters.name}\""
      threshold = 0
      advice    = "Fix the cluster that the dead letters name, run `wakeline resync --cluster NAME`, and then purge the subscription."
    }
  }
}

resource "google_monitoring_alert_policy" "backlog" {
  for_each = local.backlog_alerts

  project               = var.project
  display_name          = each.value.title
  combiner              = "OR"
  notification_channels = var.notification_channels

  conditions {
    display_name = each.value.title

    condition_threshold {
      filter          = each.value.filter
      comparison      = "COMPARISON_GT"
      threshold_value = each.value.threshold
      duration        = "60s"

      aggregations {
        alignment_period   = "60s"
        per_series_aligner = "ALIGN_MAX"
      }
    }
  }

  documentation {
    content = each.value.advice
  }

  depends_on = [time_sleep.services]
}

resource "google_monitoring_alert_policy" "heartbeat" {
  project               = var.project
  display_name          = "wakeline: a forwarder's heartbeat is missing"
  combiner              = "OR"
  notification_channels = var.notification_channels

  conditions {
    display_name = "No heartbeat for 10 minutes"

    # Pub/Sub's metrics arrive some minutes late, so a shorter wait would raise false alarms.
    condition_absent {
      filter   = "resource.type = \"pubsub_topic\" AND metric.type = \"pubsub.googleapis.com/topic/send_request_count\" AND metric.labels.response_class = \"success\" AND resource.labels.topic_id = starts_with(\"wakeline.heartbeat.\")"
      duration = "600s"

      aggregations {
        alignment_period     = "60s"
        per_series_aligner   = "ALIGN_SUM"
        cross_series_reducer = "REDUCE_SUM"
        group_by_fields      = ["resource.label.topic_id"]
      }
    }
  }

  documentation {
    content = "The topic names the cluster. Its forwarder is down, or cannot watch or publish: read its log, or run `wakeline doctor --cluster NAME`."
  }

  depends_on = [time_sleep.services]
}

# Compares the number of forwarders with the number of clusters. The alert above needs a first data point, so it misses
# a forwarder that has never published.
resource "google_monitoring_alert_policy" "heartbeat_count" {
  project               = var.project
  display_name          = "wakeline: fewer forwarders than clusters"
  combiner              = "OR"
  notification_channels = var.notification_channels

  conditions {
    display_name = "A cluster has had no heartbeat for an hour"

    # The hour leaves time to join a new cluster.
    condition_prometheus_query_language {
      query    = "(count(sum by (topic_id) (increase(pubsub_googleapis_com:topic_send_request_count{monitored_resource=\"pubsub_topic\",topic_id=~\"wakeline[.]heartbeat[.].*\",response_class=\"success\"}[10m])) > 0) or vector(0)) < ${length(local.reached)}"
      duration = "3600s"

      disable_metric_validation = true
    }
  }

  documentation {
    content = "A cluster has not been joined, or its forwarder cannot publish. `wakeline status` shows which."
  }

  depends_on = [time_sleep.services]
}

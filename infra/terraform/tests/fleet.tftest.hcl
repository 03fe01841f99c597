mock_provider "google" {
  mock_data "google_project" {
    defaults = { number = "123456" }
  }

  mock_resource "google_service_account" {
    defaults = {
      id    = "projects/demo/serviceAccounts/account@demo.iam.gserviceaccount.com"
      name  = "projects/demo/serviceAccounts/account@demo.iam.gserviceaccount.com"
      email = "account@demo.iam.gserviceaccount.com"
    }
  }

  mock_resource "google_cloudfunctions2_function" {
    defaults = { service_config = { uri = "https://function.example" } }
  }

  mock_resource "google_pubsub_topic" {
    defaults = { id = "projects/demo/topics/topic" }
  }
}

variables {
  project = "demo"
  region  = "europe-west1"

  clusters = {
    gke  = { hub = true, modules = ["restarts"], server = "https://gke.example" }
    edge = { labels = { env = "prod" }, modules = ["restarts", "configs"], oidc_issuer = "https://edge.example" }
  }

  kubeconfigs       = { edge = "apiVersion: v1" }
  admit_kubeconfigs = { edge = "apiVersion: v1" }
  admission_secrets = { gke = ["0123456789abcdefghijklmn"] }

  restart_jobs = {
    nightly = { schedule = "30 2 * * *", cluster_labels = { env = "prod" }, namespace = "shop", restart_json = "{\"selector\":{\"matchLabels\":{\"tier\":\"web\"}}}" }
  }
}

run "a_fleet_of_two" {
  assert {
    condition = alltrue([
      for name, subscription in google_pubsub_subscription.cluster :
      subscription.name == "wakeline-${name}" && subscription.enable_message_ordering && subscription.expiration_policy[0].ttl == "" && length(subscription.push_config[0].oidc_token) == 1
    ])
    error_message = "Each cluster needs an ordered, authenticated push subscription that never expires."
  }

  assert {
    condition = jsondecode(file("subscription.json")) == {
      ackDeadlineSeconds    = google_pubsub_subscription.cluster["edge"].ack_deadline_seconds
      minimumBackoffSeconds = tonumber(trimsuffix(google_pubsub_subscription.cluster["edge"].retry_policy[0].minimum_backoff, "s"))
      maximumBackoffSeconds = tonumber(trimsuffix(google_pubsub_subscription.cluster["edge"].retry_policy[0].maximum_backoff, "s"))
      maxDeliveryAttempts   = google_pubsub_subscription.cluster["edge"].dead_letter_policy[0].max_delivery_attempts
    }
    error_message = "The subscriptions must have the settings that the emulator has."
  }

  assert {
    condition     = [for name, grant in google_cloud_run_v2_service_iam_member.invoker : name if grant.member == "allUsers"] == ["admit"]
    error_message = "Only admit may be public."
  }

  assert {
    condition     = [for id in keys(google_secret_manager_secret_iam_member.function) : id if strcontains(id, "kubeconfig")] == ["admit-kubeconfig-edge/admit", "kubeconfig-edge/reconcile", "kubeconfig-edge/restart"]
    error_message = "admit may read only its own kubeconfig."
  }

  assert {
    condition = alltrue([
      for function in google_cloudfunctions2_function.this :
      function.build_config[0].runtime == "nodejs24" && function.service_config[0].max_instance_request_concurrency > 1 && function.service_config[0].max_instance_count == 20
    ])
    error_message = "The functions run on Node 24, with concurrency and a bound on instances."
  }

  assert {
    condition     = sort(flatten([for part in google_secret_manager_secret_version.fleet : jsondecode(part.secret_data).clusters[*].name])) == tolist(["edge", "gke"])
    error_message = "Each cluster must be in exactly one part of the fleet file."
  }

  assert {
    condition     = jsondecode(output.fleet_file).clusters == jsondecode(file("tests/fleet.json")).clusters && jsondecode(output.fleet_file).revision > 20260000000000
    error_message = "The fleet file must match tests/fleet.json, which another test reads as the functions do."
  }

  assert {
    condition     = keys(google_iam_workload_identity_pool.cluster) == ["edge"] && strcontains(google_pubsub_topic_iam_member.forwarder["gke/keys"].member, "demo.svc.id.goog")
    error_message = "Only a cluster with an issuer is federated."
  }

  assert {
    condition     = jsondecode(base64decode(google_cloud_scheduler_job.restart["nightly"].http_target[0].body)).restart.selector.matchLabels.tier == "web"
    error_message = "The job must carry the Restart's spec."
  }
}

run "a_cluster_that_cannot_be_reached_is_refused" {
  command = plan

  variables {
    kubeconfigs       = {}
    admit_kubeconfigs = {}
  }

  expect_failures = [var.clusters]
}

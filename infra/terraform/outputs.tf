output "fleet_file" {
  description = "The whole fleet file, for the wakeline command. It holds the admission secrets."
  value       = jsonencode({ revision = local.revision, clusters = values(local.members) })
  sensitive   = true
}

output "function_urls" {
  description = "The address of each function."
  value       = { for name, function in google_cloudfunctions2_function.this : name => function.service_config[0].uri }
}

output "function_accounts" {
  description = "The service account of each function. GKE clusters in other projects must grant them container.clusters.connect."
  value       = { for name, account in google_service_account.function : name => account.email }
}

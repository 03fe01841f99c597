locals {
  fleet_folder = "/etc/wakeline/fleet"

  # A cluster that dials out is only an entry in the fleet file. It has no topic, no identity and no secret here.
  reached = { for name, cluster in var.clusters : name => cluster if cluster.dial_out == null }

  dial_outs = {
    for name, cluster in var.clusters : name => {
      cloud = null
      connection = {
        dialOut = {
          server                   = cluster.dial_out.server
          certificateAuthorityData = cluster.dial_out.certificate_authority_data
          proxyUrl                 = cluster.dial_out.proxy_url
        }
      }
    } if cluster.dial_out != null
  }

  kubeconfig_clusters = toset([for name, cluster in local.reached : name if cluster.server == null])
  admit_clusters      = toset(nonsensitive(keys(var.admit_kubeconfigs)))
  token_clusters      = toset(nonsensitive(keys(var.prometheus_tokens)))

  prometheus = {
    for name, cluster in var.clusters : name => {
      prometheus = merge({
        url               = cluster.prometheus.url
        labels            = cluster.prometheus.labels
        googleCredentials = cluster.prometheus.google_credentials
        tokenFile         = contains(local.token_clusters, name) ? "../prometheus-tokens/${name}/token" : null
        },
        { for key, value in { gateAccess = cluster.prometheus.gate_access } : key => value if value != null },
        { for key, value in { tenant = cluster.prometheus.tenant, username = cluster.prometheus.username } : key => value if value != null },
        { for aws in cluster.prometheus.aws[*] : "aws" => { region = aws.region, accessKeyId = aws.access_key_id } },
      )
    } if cluster.prometheus != null
  }

  # The functions that call each cluster. gcr and receive call only the clusters that have Sources.
  callers_of = {
    for name, cluster in var.clusters : name =>
    [for function in keys(local.functions) : function if !contains(["gcr", "receive"], function) || contains(cluster.modules, "sources")]
  }

  # A cluster with no Prometheus gets no `prometheus` key, which the functions of an earlier version would refuse.
  members = { for name, entry in local.entries : name => merge(entry, try(local.prometheus[name], {}), local.time_zones[name], try(local.dial_outs[name], {})) }

  time_zones = { for name, cluster in var.clusters : name => { for zone in compact([cluster.time_zone]) : "timeZone" => zone } }

  entries = {
    for name, cluster in var.clusters : name => {
      name              = name
      labels            = cluster.labels
      vars              = cluster.vars
      hub               = cluster.hub
      paused            = cluster.paused
      modules           = { for module in cluster.modules : module => jsondecode(lookup(cluster.module_settings_json, module, "{}")) }
      stackAccounts     = cluster.stack_accounts
      requestsPerSecond = cluster.requests_per_second
      admissionSecrets  = lookup(var.admission_secrets, name, [])

      # A relative path starts from the fleet folder, so a local copy of the file finds local kubeconfigs.
      connection = {
        kubeconfig               = cluster.server == null ? "../credentials/${name}/kubeconfig" : null
        server                   = cluster.server
        certificateAuthorityData = cluster.certificate_authority_data
      }

      admitConnection = contains(local.admit_clusters, name) ? { kubeconfig = "../admit-credentials/${name}/kubeconfig" } : null

      cloud = merge({
        project          = var.project
        region           = var.region
        admitUrl         = local.admit_url
        functionAccounts = cluster.server == null ? [] : [for function in ["reconcile", "restart", "gcr"] : google_service_account.function[function].email if contains(local.callers_of[name], function)]
        admitAccount     = cluster.server == null ? null : google_service_account.function["admit"].email
        identityProvider = cluster.oidc_issuer == null ? null : "${local.pools}/${local.pool_ids[name]}/providers/cluster"
      }, { for function in local.callers_of[name] : "receiveAccount" => google_service_account.function[function].email if function == "receive" && cluster.server != null })
    }
  }

  # The fleet file's other top-level keys. The first part holds them.
  fleet_lists = merge({
    notifications          = local.notifications
    restartTriggers        = local.restart_triggers
    sourceHosts            = var.source_hosts
    sourceIdentity         = var.source_identity
    stackKinds             = var.stack_kinds
    inboundWebhooks        = local.inbound_webhooks
    certificateAuthorities = var.certificate_authorities
    proxies                = local.proxies
  }, { for text in compact([var.windows_json]) : "windows" => jsondecode(text) })

  # Clusters are assigned to parts by a hash of their name, so that adding one changes one secret and no mount.
  fleet_parts = {
    for part in range(var.fleet_parts) : "fleet-${part}" => [
      for name in keys(var.clusters) : name if parseint(substr(sha256(name), 0, 8), 16) % var.fleet_parts == part
    ]
  }

  # Where a cluster has a read-only kubeconfig, the public functions get only that one.
  secrets = merge(
    local.notification_secrets,
    local.inbound_secrets,
    local.proxy_secrets,
    {
      for id in keys(local.fleet_parts) : id =>
      { folder = "${local.fleet_folder}/${id}", file = "clusters.json", readers = keys(local.functions) }
    },
    {
      for name in local.kubeconfig_clusters : "kubeconfig-${name}" => {
        folder  = "/etc/wakeline/credentials/${name}"
        file    = "kubeconfig"
        readers = [for function in local.callers_of[name] : function if !contains(local.public_functions, function) || !contains(local.admit_clusters, name)]
      }
    },
    {
      for name in local.admit_clusters : "admit-kubeconfig-${name}" =>
      { folder = "/etc/wakeline/admit-credentials/${name}", file = "kubeconfig", readers = [for function in local.callers_of[name] : function if contains(local.public_functions, function)] }
    },
    {
      for name in setintersection(local.token_clusters, keys(local.reached)) : "prometheus-token-${name}" =>
      { folder = "/etc/wakeline/prometheus-tokens/${name}", file = "token", readers = ["reconcile"] }
    },
  )

  revision = tonumber(terraform_data.revision.output)
}

# The fleet file's revision is the time of the fleet's last change, so it rises automatically.
resource "terraform_data" "revision" {
  input            = formatdate("YYYYMMDDhhmmss", plantimestamp())
  triggers_replace = sha256(jsonencode([local.members, local.fleet_lists]))

  lifecycle {
    ignore_changes = [input]
  }
}

resource "google_secret_manager_secret" "this" {
  for_each = local.secrets

  project   = var.project
  secret_id = "wakeline-${each.key}"

  replication {
    auto {}
  }

  depends_on = [time_sleep.services]
}

resource "google_secret_manager_secret_version" "fleet" {
  for_each = local.fleet_parts

  secret = google_secret_manager_secret.this[each.key].id

  secret_data = jsonencode(merge(
    { revision = local.revision, clusters = [for name in each.value : local.members[name]] },
    { for key, items in local.fleet_lists : key => items if each.key == "fleet-0" && length(items) > 0 },
  ))

  # Create the new version first, since running instances may read "latest" at any moment.
  lifecycle {
    create_before_destroy = true
  }
}

resource "google_secret_manager_secret_version" "kubeconfig" {
  for_each = local.kubeconfig_clusters

  secret      = google_secret_manager_secret.this["kubeconfig-${each.key}"].id
  secret_data = var.kubeconfigs[each.key]

  lifecycle {
    create_before_destroy = true
  }
}

resource "google_secret_manager_secret_version" "admit_kubeconfig" {
  for_each = local.admit_clusters

  secret      = google_secret_manager_secret.this["admit-kubeconfig-${each.key}"].id
  secret_data = var.admit_kubeconfigs[each.key]

  lifecycle {
    create_before_destroy = true
  }
}

resource "google_secret_manager_secret_version" "prometheus_token" {
  for_each = setintersection(local.token_clusters, keys(local.reached))

  secret      = google_secret_manager_secret.this["prometheus-token-${each.key}"].id
  secret_data = var.prometheus_tokens[each.key]

  lifecycle {
    create_before_destroy = true
  }
}

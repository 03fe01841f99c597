replicaCount: 1
image: { repository: ghcr.io/stefanprodan/podinfo, tag: latest }

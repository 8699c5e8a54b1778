kind: JoinConfiguration
discovery:
  bootstrapToken: {apiServerEndpoint: "@ENDPOINT@", token: "@TOKEN@", caCertHashes: ["@PIN@"]}

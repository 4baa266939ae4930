# serve deploy cluster/serve.yaml
# The agent endpoint on a running cluster, where it stays until `serve shutdown`. Fill in the capitals, and give the
# nodes AGENT_KEY, OPERATOR_KEY and PGPASSWORD in their environment. The address is this file's to set, and not
# `serve.host`'s.
proxy_location: HeadOnly
http_options:
  host: 127.0.0.1
  port: 8000
applications:
  - name: agents
    route_prefix: /
    import_path: negotiation:application
    args:
      settings:
        - out=s3://YOUR_BUCKET/leaderboard
        - agents=dmna
        - serve.api_key_env=AGENT_KEY
        - serve.operator_key_env=OPERATOR_KEY
        - serve.database=postgresql://YOUR_USER@YOUR_HOST/YOUR_DATABASE
        - engine.replicas=4

# kubectl apply -f cluster/rayservice.yaml
# A finished run's agent as a service. Fill in the capitals. It has never been applied to a real Kubernetes cluster.
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: negotiation-agents
spec:
  serveConfigV2: |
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
            # Fail, rather than serve on CPUs, if no GPU node can be had.
            - engine.device=gpu
  rayClusterConfig:
    rayVersion: 2.61.0
    # KubeRay makes the token, keeps it in a secret, and gives it to the pods.
    authOptions:
      mode: token
    enableInTreeAutoscaling: true
    headGroupSpec:
      # Inside the Kubernetes cluster only. Reach the dashboard with `kubectl port-forward`.
      serviceType: ClusterIP
      rayStartParams: {num-cpus: "1"}
      template:
        spec:
          containers:
            - name: head
              image: &image YOUR_REGISTRY/negotiation:0.1.0
              env: &env
                - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
              # The keys for `out`, model servers, callers (AGENT_KEY), the operator and the database (PGPASSWORD).
              envFrom: &secrets
                - secretRef: {name: negotiation}
              resources:
                limits: {cpu: 4, memory: 16Gi}
    workerGroupSpecs:
      - groupName: gpus
        minReplicas: 0
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: *image
                env: *env
                envFrom: *secrets
                resources:
                  limits: {cpu: 8, memory: 64Gi, nvidia.com/gpu: 1}

# kubectl apply -f cluster/rayjob.yaml
# One run on a cluster of its own. Fill in the capitals. It has never been applied to a real Kubernetes cluster.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: negotiation-run
spec:
  entrypoint: >-
    python /home/ray/negotiation/jobs/run.py /home/ray/negotiation/jobs/leaderboard.yaml
    out=s3://YOUR_BUCKET/leaderboard workers=8 engine.replicas=4 models.default.concurrency=256
  shutdownAfterJobFinishes: true
  # Another attempt goes on from what `out` holds.
  backoffLimit: 2
  rayClusterSpec:
    rayVersion: 2.61.0
    # KubeRay makes the token, keeps it in a secret, and gives it to the pods.
    authOptions:
      mode: token
    enableInTreeAutoscaling: true
    headGroupSpec:
      # Inside the Kubernetes cluster only. Reach the dashboard with `kubectl port-forward`.
      serviceType: ClusterIP
      rayStartParams: {num-cpus: "0"}
      template:
        spec:
          containers:
            - name: head
              image: &image YOUR_REGISTRY/negotiation:0.1.0
              env: &env
                - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
              # The keys for `out`, for model servers.
              envFrom: &secrets
                - secretRef: {name: negotiation}
              resources:
                limits: {cpu: 4, memory: 16Gi}
    workerGroupSpecs:
      - groupName: rollouts
        minReplicas: 0
        maxReplicas: 8
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: *image
                env: *env
                envFrom: *secrets
                resources:
                  limits: {cpu: 8, memory: 16Gi}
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

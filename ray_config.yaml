# ray up ray_config.yaml
# A head, CPU nodes for searches and rollouts, and GPU nodes for vLLM and training, which come and go with demand.
# Fill in the capitals. docs/clusters.md has the steps. This file has been validated, and never launched.
cluster_name: negotiation
max_workers: 12
idle_timeout_minutes: 10

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

docker:
  image: YOUR_REGISTRY/negotiation:0.1.0
  container_name: negotiation
  run_options:
    - --ulimit nofile=65536:65536
    - --env RAY_AUTH_MODE=token
    - --env RAY_AUTH_TOKEN_PATH=/home/ray/auth_token
    - --env RAY_USAGE_STATS_ENABLED=0

# `ray get-auth-token --generate` makes this file.
file_mounts:
  /home/ray/auth_token: ~/.ray/auth_token

head_node_type: head
available_node_types:
  head:
    # No work is placed here, so that the driver outlives the nodes that do it.
    resources: {CPU: 0}
    node_config:
      InstanceType: m6i.2xlarge
      # Ray's own default is too old for CUDA 13. Take the newest Deep Learning Base OSS Nvidia Driver GPU AMI (Ubuntu).
      ImageId: &ami YOUR_AMI
      # The head starts the other nodes, so it needs iam:PassRole on their role: see docs/clusters.md.
      IamInstanceProfile: {Name: YOUR_HEAD_PROFILE}
      BlockDeviceMappings: &disk
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 300}}
  rollouts:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 16}
    node_config:
      InstanceType: c6i.4xlarge
      ImageId: *ami
      InstanceMarketOptions: {MarketType: spot}
      # It must be able to read and write the bucket in `out`.
      IamInstanceProfile: &profile {Name: YOUR_WORKER_PROFILE}
      BlockDeviceMappings: *disk
  gpus:
    min_workers: 0
    max_workers: 4
    resources: {CPU: 48, GPU: 4}
    node_config:
      InstanceType: g6e.12xlarge
      ImageId: *ami
      IamInstanceProfile: *profile
      BlockDeviceMappings: *disk

# Each node logs in to Amazon's registry with its instance profile, before it pulls the image. For another registry,
# put its own login here.
initialization_commands:
  - aws ecr get-login-password --region us-west-2 | docker login --username AWS --password-stdin YOUR_REGISTRY

# The image has everything, including the boto3 with which the head starts nodes.
setup_commands: []
head_setup_commands: []

# The dashboard, and with it the Jobs API, is reached only through `ray dashboard`'s SSH tunnel. These run in the
# cluster's own container, where `ray stop` ends what an earlier `ray up` started.
head_start_ray_commands:
  - ray stop
  - ray start --head --port=6379 --dashboard-host=127.0.0.1 --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats

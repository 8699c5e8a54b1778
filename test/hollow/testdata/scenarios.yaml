# Each scenario binds a pod with this spec to a node, and goes through its steps. "simulate" is the
# pod's annotation, which tells hollow nodes what its scripts do on real ones.
#
# A step does one thing: it makes a secret, a configMap or a neighbour pod, creates the pod (by default in
# the first step), patches it via a subresource, or deletes it with a grace period. Then it waits
# for "want", no sooner than atLeast, and for an event with that reason.
#
# "want" is the phase, or Ready; the pod's reason; and each container's waiting reason, exit code or
# "running", with + if it has restarted and @ before the CPU that it has been granted.

# Running and ending
- name: a server becomes Ready
  spec: {containers: [&pause {name: c, image: PAUSE}]}
  steps: [&ready {want: Ready c=running}]
- name: statuses are sorted by name
  spec: {containers: [{name: z, image: PAUSE}, {name: a, image: AGNHOST}]}
  steps: [{want: Ready a=running z=running}]
- name: a pod on the host's network has its address
  spec: {hostNetwork: true, containers: [*pause]}
  steps: [*ready]
- name: resources and mounts are reported
  spec:
    volumes: [{name: scratch, emptyDir: {}}]
    containers:
      - name: c
        image: PAUSE
        resources: {requests: {cpu: 20m, memory: 32Mi}, limits: {cpu: 500m, memory: 64Mi}}
        volumeMounts: [{name: scratch, mountPath: /a}, {name: scratch, mountPath: /b, readOnly: true}]
  steps: [{want: Ready c=running@20m}]
- name: a command succeeds
  spec: {restartPolicy: Never, containers: [&succeeds {name: c, image: BUSYBOX, command: ["true"]}]}
  steps: [{want: Succeeded c=0}]
- name: a command fails
  spec: {restartPolicy: Never, containers: [&fails {name: c, image: BUSYBOX, command: ["false"]}]}
  steps: [{want: Failed c=1}]
- name: a sleep takes its time
  spec: {restartPolicy: OnFailure, containers: [{name: c, image: BUSYBOX, command: [sleep, "3"]}]}
  steps: [{want: Succeeded c=0, atLeast: 3s}]
- name: a declared exit code
  simulate: "[{exit: 42}]"
  spec: {restartPolicy: Never, containers: [{name: c, image: BUSYBOX, command: [sh, -c, exit 42]}]}
  steps: [{want: Failed c=42}]
- name: one container of two fails
  spec: {restartPolicy: Never, containers: [*fails, {name: d, image: PAUSE}]}
  steps: [{want: Running c=1 d=running}]
- name: a failure backs off
  spec: {restartPolicy: OnFailure, containers: [*fails]}
  steps: [{want: Running c=CrashLoopBackOff+, event: BackOff}]
- name: a success backs off too if it always restarts
  spec: {containers: [*succeeds]}
  steps: [{want: Running c=CrashLoopBackOff+}]
- name: a deadline ends the pod
  spec: {containers: [*pause]}
  steps:
    - *ready
    - {patch: "{spec: {activeDeadlineSeconds: 1}}", want: Failed DeadlineExceeded c=0, event: DeadlineExceeded}

# Init containers and sidecars
- name: init containers run first
  spec: {initContainers: [&first {name: i, image: BUSYBOX, command: ["true"]}, {name: h, image: BUSYBOX, command: [sleep, "1"]}], containers: [*pause]}
  steps: [{want: Ready i=0 h=0 c=running, atLeast: 1s}]
- name: an init container that never ends
  spec: {initContainers: [{name: i, image: PAUSE}, {name: j, image: PAUSE}], containers: [*pause]}
  steps:
    - want: Pending i=running j=PodInitializing c=PodInitializing
    - {delete: 30, want: Failed i=0 j=PodInitializing c=PodInitializing}
- name: an init container fails for good
  spec: {restartPolicy: Never, initContainers: [*first, &badInit {name: j, image: BUSYBOX, command: ["false"]}], containers: [*pause]}
  steps: [{want: Failed i=0 j=1 c=PodInitializing}]
- name: an init container backs off
  spec: {initContainers: [*badInit], containers: [*pause]}
  steps: [{want: Pending j=CrashLoopBackOff+ c=PodInitializing}]
- name: a sidecar runs beside the others
  spec: {initContainers: [&sidecar {name: s, image: PAUSE, restartPolicy: Always}, *first], containers: [*pause]}
  steps:
    - want: Ready s=running i=0 c=running
    - {delete: 30, want: Succeeded s=0 i=0 c=0}
- name: a sidecar does not keep a job alive, and its exit code does not count
  spec: {restartPolicy: Never, initContainers: [{name: s, image: AGNHOST, args: [test-webserver], restartPolicy: Always}], containers: [{name: c, image: BUSYBOX, command: [sleep, "3"]}]}
  steps: [{want: Succeeded s=2 c=0}]

# Readiness
- name: a readiness gate
  spec: {readinessGates: [{conditionType: example.com/gate}], containers: [*pause]}
  steps:
    - want: Running c=running
    - {via: status, patch: "{status: {conditions: [{type: example.com/gate, status: 'True'}]}}", want: Ready c=running}
- name: a probe waits out its initial delay
  simulate: "true"
  spec: {containers: [{name: c, image: AGNHOST, args: [netexec], readinessProbe: {tcpSocket: {port: 8080}, initialDelaySeconds: 4, periodSeconds: 2}}]}
  steps: [{want: Ready c=running, atLeast: 3s}]
- name: a probe that never passes
  simulate: "[{unready: true}]"
  spec: {containers: [{name: c, image: PAUSE, readinessProbe: {tcpSocket: {port: 81}}}]}
  steps: [{want: Running c=running}]
- name: a postStart sleep
  spec: {containers: [{name: c, image: PAUSE, lifecycle: {postStart: {sleep: {seconds: 3}}}}]}
  steps: [{want: Ready c=running, atLeast: 3s}]

# What a pod refers to
- name: a Secret for the environment comes late
  spec: {containers: [{name: c, image: PAUSE, env: [&fromSecret {name: A, valueFrom: {secretKeyRef: {name: login, key: user}}}]}]}
  steps:
    - &misconfigured {want: Pending c=CreateContainerConfigError, event: Failed}
    - {secret: &login {metadata: {name: login}, stringData: {user: x}}, want: Ready c=running}
- name: a Secret lacks the key
  spec: {containers: [{name: c, image: PAUSE, env: [*fromSecret]}]}
  steps: [{secret: {metadata: {name: login}}}, &createMisconfigured {create: true, want: Pending c=CreateContainerConfigError, event: Failed}]
- name: a ConfigMap for the environment is missing
  spec: {containers: [{name: c, image: PAUSE, envFrom: [{configMapRef: {name: settings}}]}, {name: d, image: PAUSE}]}
  steps: [{want: Pending c=CreateContainerConfigError d=running, event: Failed}]
- name: a ConfigMap lacks the key
  spec: {containers: [{name: c, image: PAUSE, env: [{name: A, valueFrom: {configMapKeyRef: {name: settings, key: size}}}]}]}
  steps: [&settings {configMap: {metadata: {name: settings}}}, *createMisconfigured]
- name: an init container's Secret is missing
  spec: {initContainers: [{name: i, image: BUSYBOX, command: ["true"], envFrom: [{secretRef: {name: login}}]}], containers: [*pause]}
  steps: [{want: Pending i=CreateContainerConfigError c=PodInitializing, event: Failed}]
- name: what is optional or unused may be missing
  spec:
    volumes: [{name: v, secret: {secretName: login, optional: true}}, {name: unused, configMap: {name: settings}}]
    containers: [{name: c, image: PAUSE, envFrom: [{configMapRef: {name: settings, optional: true}}], volumeMounts: [{name: v, mountPath: /v}]}]
  steps: [*ready]
- name: a Secret for a volume comes late
  spec: {volumes: [{name: v, secret: {secretName: login}}], containers: [&mounts {name: c, image: PAUSE, volumeMounts: [{name: v, mountPath: /v}]}]}
  steps:
    - &unmounted {want: Pending c=ContainerCreating, event: FailedMount}
    - {secret: *login, want: Ready c=running}
- name: a projected ConfigMap is missing, and the pod is deleted
  spec: {volumes: [{name: v, projected: {sources: [{configMap: {name: settings}}]}}], containers: [*mounts]}
  steps: [*unmounted, {delete: 30, want: Failed c=137}]
- name: a volume's ConfigMap lacks the key
  spec: {volumes: [{name: v, configMap: {name: settings, items: [{key: size, path: size}]}}], containers: [*mounts]}
  steps: [*settings, {create: true, want: Pending c=ContainerCreating, event: FailedMount}]
- name: a claim is missing
  spec: {volumes: [{name: v, persistentVolumeClaim: {claimName: data}}], containers: [*mounts]}
  steps: [{want: Pending c=ContainerCreating}]
- name: root breaks the non-root policy
  spec: {securityContext: {runAsNonRoot: true}, containers: [{name: c, image: PAUSE, securityContext: {runAsUser: 0}}]}
  steps: [*misconfigured]
- name: an image's name is malformed
  simulate: "true"
  spec: {containers: [{name: c, image: "example.com/app:"}]}
  steps: [{want: Pending c=InvalidImageName, event: Failed}]

# Admission
- name: too many CPUs
  spec: {containers: [{name: c, image: PAUSE, resources: {requests: {cpu: 4000}}}]}
  steps: [{want: Failed OutOfcpu, event: OutOfcpu}]
- name: too much memory
  spec: {initContainers: [{name: i, image: PAUSE, resources: {requests: {memory: 100Ti}}}], containers: [*pause]}
  steps: [{want: Failed OutOfmemory}]
- name: too much for the pod as a whole
  spec: {resources: {requests: {cpu: 4000}}, containers: [*pause]}
  steps: [{want: Failed OutOfcpu}]
- name: a selector that the node does not match
  spec: {nodeSelector: {disk: tape}, containers: [*pause]}
  steps: [{want: Failed NodeAffinity, event: NodeAffinity}]
- name: a host port that is taken
  spec: &port {containers: [{name: c, image: PAUSE, ports: [{containerPort: 80, hostPort: 18080}]}]}
  steps: [{neighbour: *port}, {create: true, want: Failed NodePorts}]
- name: another operating system
  spec: {os: {name: windows}, containers: [*pause]}
  steps: [{want: Failed PodOSNotSupported}]
- name: an unsafe sysctl
  spec: {securityContext: {sysctls: [{name: net.core.somaxconn, value: "1024"}]}, containers: [*pause]}
  steps: [{want: Failed SysctlForbidden}]

# Termination
- name: a server ends on SIGTERM
  spec: {containers: [*pause]}
  steps: [*ready, {delete: 30, want: Succeeded c=0, event: Killing}]
- name: a preStop sleep comes first
  spec: {containers: [{name: c, image: PAUSE, lifecycle: {preStop: {sleep: {seconds: 4}}}}]}
  steps: [*ready, {delete: 30, want: Succeeded c=0, atLeast: 4s}]
- name: a sleep ignores SIGTERM and is killed
  spec: {containers: [&sleeps {name: c, image: BUSYBOX, command: [sleep, "3600"]}]}
  steps: [*ready, {delete: 4, want: Failed c=137, atLeast: 4s}]
- name: a sleep that is not process 1 ends on SIGTERM
  spec: {shareProcessNamespace: true, containers: [*sleeps]}
  steps: [*ready, {delete: 30, want: Failed c=143}]
- name: serve-hostname outlasts a short grace period
  spec: {containers: [{name: c, image: AGNHOST, args: [serve-hostname], readinessProbe: {tcpSocket: {port: 9376}, periodSeconds: 2}}]}
  simulate: "true"
  steps: [*ready, {delete: 3, want: Failed c=137, atLeast: 3s}]

# Changes
- name: a new image restarts the container
  spec: {containers: [*pause]}
  steps: [*ready, {patch: "{spec: {containers: [{name: c, image: AGNHOST}]}}", want: Ready c=running+, event: Killing}]
- name: an ephemeral container
  spec: {containers: [*pause]}
  steps:
    - *ready
    - {via: ephemeralcontainers, patch: "{spec: {ephemeralContainers: [{name: e, image: BUSYBOX, command: ['false']}]}}", want: Ready c=running e=1}
- name: a resize in place, and one that can never fit
  spec: {containers: [{name: c, image: PAUSE, resources: {requests: {cpu: 20m}}}]}
  steps:
    - want: Ready c=running@20m
    - {via: resize, patch: &more "{spec: {containers: [{name: c, resources: {requests: {cpu: 30m}}}]}}", want: Ready c=running@30m}
    - {via: resize, patch: "{spec: {containers: [{name: c, resources: {requests: {cpu: 4000}}}]}}", want: Ready Infeasible c=running@30m}
- name: a resize that restarts the container
  spec: {containers: [{name: c, image: PAUSE, resources: {requests: {cpu: 20m}}, resizePolicy: [{resourceName: cpu, restartPolicy: RestartContainer}]}]}
  steps: [{want: Ready c=running@20m}, {via: resize, patch: *more, want: Ready c=running+@30m}]

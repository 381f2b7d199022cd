# A cluster of three executors. First:
#   kubectl create secret generic weir --from-literal=secret="$(openssl rand -hex 16)"
# Then, with the same value in WEIR_SECRET:
#   kubectl port-forward weir-0 7400 &
#   weir submit --join 127.0.0.1:7400 --detach ./job -- --checkpoint s3://BUCKET/job
apiVersion: v1
kind: Service
metadata:
  name: weir
spec:
  clusterIP: None # the name resolves to every pod
  publishNotReadyAddresses: true
  selector:
    app: weir
  ports:
    - { name: calls, port: 7400, protocol: TCP }
    - { name: gossip, port: 7400, protocol: UDP }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: weir
spec:
  serviceName: weir
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app: weir
  template:
    metadata:
      labels:
        app: weir
    spec:
      enableServiceLinks: false # they would set WEIR_* variables
      terminationGracePeriodSeconds: 70
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
      containers:
        - name: executor
          image: weir
          imagePullPolicy: IfNotPresent
          args: [executor, --bind=0.0.0.0:7400, "--advertise=$(POD_IP)", "--join=weir:7400", --dir=/var/lib/weir/executor]
          env:
            - name: POD_IP
              valueFrom: { fieldRef: { fieldPath: status.podIP } }
            - name: WEIR_SECRET
              valueFrom: { secretKeyRef: { name: weir, key: secret } }
          envFrom: # the AWS_* variables for checkpoints on S3
            - secretRef: { name: weir-s3, optional: true }
          resources:
            limits: { cpu: "4", memory: 8Gi }
          volumeMounts:
            - { name: work, mountPath: /var/lib/weir }
  volumeClaimTemplates: # so that detached apps outlive a restart of every pod
    - metadata:
        name: work
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 10Gi }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: weir
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app: weir

# One job in library mode: change replicas to scale it. It needs the secret weir, as executors.yaml
# does, and a secret wordcount-s3 with the AWS_* variables for its bucket. Dead letters go to a volume,
# since those in a pod's own files would vanish with it.
apiVersion: v1
kind: Service
metadata:
  name: wordcount
spec:
  clusterIP: None # the name resolves to every pod
  publishNotReadyAddresses: true
  selector:
    app: wordcount
  ports:
    - { name: calls, port: 7400, protocol: TCP }
    - { name: gossip, port: 7400, protocol: UDP }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: wordcount
spec:
  replicas: 3
  strategy:
    type: Recreate # instances of two builds cannot work together
  selector:
    matchLabels:
      app: wordcount
  template:
    metadata:
      labels:
        app: wordcount
    spec:
      enableServiceLinks: false # they would set variables that the job reads as settings
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
      containers:
        - name: job
          image: wordcount
          imagePullPolicy: IfNotPresent
          args:
            - --bind=$(POD_IP):7400
            - --join=wordcount:7400
            - --checkpoint=s3://BUCKET/wordcount
            - --input=kafka://kafka:9092/lines
            - --output=kafka://kafka:9092/counts
            - --set=dead_letters=/dead-letters
          env:
            - name: POD_IP
              valueFrom: { fieldRef: { fieldPath: status.podIP } }
            - name: WEIR_SECRET
              valueFrom: { secretKeyRef: { name: weir, key: secret } }
          envFrom:
            - secretRef: { name: wordcount-s3 }
          resources:
            limits: { cpu: "2", memory: 4Gi }
          volumeMounts:
            - { name: dead-letters, mountPath: /dead-letters }
      volumes:
        - name: dead-letters
          persistentVolumeClaim: { claimName: wordcount-dead-letters }
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: wordcount-dead-letters
spec:
  accessModes: [ReadWriteMany] # any instance may drive
  resources:
    requests: { storage: 1Gi }

apiVersion: apps/v1
kind: Deployment
metadata: { name: orchestrator }
spec:
  strategy: { type: Recreate }
  selector:
    matchLabels: { app: orchestrator }
  template:
    metadata:
      labels: { app: orchestrator }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "8000" }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: orchestrator
          image: luduan
          args: [serve, --host, 0.0.0.0, --port, "8000"]
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: { name: luduan, key: REDIS_PASSWORD }
            - { name: LUDUAN_REDIS, value: "redis://:$(REDIS_PASSWORD)@redis" }
            - { name: LUDUAN_LOG, value: info }
          ports: [{ name: http, containerPort: 8000 }]
          readinessProbe:
            tcpSocket: { port: http }
          resources:
            requests: { cpu: "1", memory: 512Mi }
            limits: { memory: 4Gi }
          volumeMounts:
            - { name: runs, mountPath: /data }
            - { name: scratch, mountPath: /var/tmp }
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
      volumes:
        - { name: runs, persistentVolumeClaim: { claimName: runs } }
        - { name: scratch, emptyDir: {} }
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: { name: runs }
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: { storage: 50Gi }
---
apiVersion: v1
kind: Service
metadata: { name: orchestrator }
spec:
  selector: { app: orchestrator }
  ports: [{ port: 8000 }]

apiVersion: apps/v1
kind: Deployment
metadata: { name: worker }
spec:
  selector:
    matchLabels: { app: worker }
  template:
    metadata:
      labels: { app: worker }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "9540" }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      terminationGracePeriodSeconds: 90
      containers:
        - name: worker
          image: luduan
          args: [worker, --jobs, "2", --metrics-host, 0.0.0.0, --metrics-port, "9540"]
          env:
            - name: WORKER_PASSWORD
              valueFrom:
                secretKeyRef: { name: luduan, key: WORKER_PASSWORD }
            - { name: LUDUAN_REDIS, value: "redis://worker:$(WORKER_PASSWORD)@redis" }
          ports: [{ name: metrics, containerPort: 9540 }]
          livenessProbe:
            httpGet: { port: metrics, path: /metrics }
            initialDelaySeconds: 15
            timeoutSeconds: 10
          resources:
            requests: { cpu: "2", memory: 2Gi }
            limits: { memory: 8Gi }
          volumeMounts: [{ name: scratch, mountPath: /var/tmp }]
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
      volumes: [{ name: scratch, emptyDir: {} }]
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: { name: worker }
spec:
  scaleTargetRef: { name: worker }
  minReplicaCount: 1 # a run does not start without a live worker
  maxReplicaCount: 16
  triggers:
    # An orchestrator that is ahead of its workers keeps about three waves waiting for each slot.
    - type: prometheus
      metadata:
        serverAddress: http://prometheus.monitoring:9090
        query: sum(max by (queue) (luduan_worker_queue_depth))
        threshold: "4"

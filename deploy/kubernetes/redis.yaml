apiVersion: apps/v1
kind: Deployment
metadata: { name: redis }
spec:
  strategy: { type: Recreate }
  selector:
    matchLabels: { app: redis }
  template:
    metadata:
      labels: { app: redis }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: redis
          image: redis:7.2-alpine
          # It saves nothing, and workers cannot read or write the no-match index.
          args: [
            redis-server, --save, "", --maxmemory, 1gb, --maxmemory-policy, noeviction,
            --requirepass, $(REDIS_PASSWORD),
            --user, worker, "on", ">$(WORKER_PASSWORD)", "~luduan:fleet:*",
            +ping, +eval, +evalsha, +multi, +exec, +set, +getdel, +del, +unlink, +pttl, +pexpire,
            +sadd, +srem, +hget, +hset, +hkeys, +llen, +lpop, +rpush, +blpop, +brpop,
          ]
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: { name: luduan, key: REDIS_PASSWORD }
            - name: WORKER_PASSWORD
              valueFrom:
                secretKeyRef: { name: luduan, key: WORKER_PASSWORD }
          readinessProbe:
            tcpSocket: { port: 6379 }
            periodSeconds: 2
          resources:
            requests: { cpu: 500m, memory: 1Gi }
            limits: { memory: 1536Mi }
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
---
apiVersion: v1
kind: Service
metadata: { name: redis }
spec:
  selector: { app: redis }
  ports: [{ port: 6379 }]

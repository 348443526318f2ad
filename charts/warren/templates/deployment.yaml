apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "warren.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  # A new pod stands by before an old one goes, so an upgrade costs one handover at a time.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "warren.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "warren.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "warren.serviceAccount" . }}
      enableServiceLinks: false
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: warren
          image: {{ include "warren.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - --listen=:{{ .Values.port }}
            - --leader-elect
            - --lease={{ .Release.Namespace }}/{{ include "warren.name" . }}
            - --log-format={{ .Values.log.format }}
            - --log-level={{ .Values.log.level }}
            {{- range .Values.watchNamespaces }}
            - --namespace={{ . }}
            {{- end }}
          {{- with .Values.extraEnv }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: http, containerPort: {{ .Values.port }}, protocol: TCP}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        # Python loads a client certificate only from a file. In memory, its key never reaches a disk.
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 16Mi}
      {{- $placement := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" "topologySpreadConstraints" | deepCopy }}
      {{- if and (gt (int .Values.replicas) 1) (not .Values.topologySpreadConstraints) }}
      {{- $spreading := include "warren.spreading" . | fromYaml }}
      {{- $_ := set $placement "topologySpreadConstraints" $spreading.topologySpreadConstraints }}
      {{- $_ := set $placement "affinity" (merge ($placement.affinity | default dict) $spreading.affinity) }}
      {{- end }}
      {{- range $key, $value := $placement }}
      {{- with $value }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}

{{/* Short enough to leave room for the suffixes of roles within 63 characters. */}}
{{- define "warren.name" -}}
{{- ternary .Release.Name (printf "%s-warren" .Release.Name) (contains "warren" .Release.Name) | trunc 52 | trimSuffix "-" -}}
{{- end }}

{{- define "warren.selector" -}}
app.kubernetes.io/name: warren
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "warren.labels" -}}
{{ include "warren.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* The name, namespace and labels that most objects of the release share. */}}
{{- define "warren.metadata" -}}
name: {{ include "warren.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "warren.labels" . | nindent 2 }}
{{- end }}

{{- define "warren.serviceAccount" -}}
{{- if .Values.serviceAccount.create -}}
{{- .Values.serviceAccount.name | default (include "warren.name" .) -}}
{{- else -}}
{{- required "serviceAccount.name is needed when serviceAccount.create is false" .Values.serviceAccount.name -}}
{{- end -}}
{{- end }}

{{- define "warren.image" -}}
{{- with .Values.image -}}
{{- .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end -}}
{{- end -}}
{{- end }}

{{/*
Zones are not a second constraint, because the scheduler spreads only over nodes that have the label of every
constraint, and many clusters have no zones.
*/}}
{{- define "warren.spreading" -}}
topologySpreadConstraints:
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "warren.selector" . | nindent 8 }}
affinity:
  podAntiAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        podAffinityTerm:
          topologyKey: topology.kubernetes.io/zone
          labelSelector:
            matchLabels:
              {{- include "warren.selector" . | nindent 14 }}
{{- end }}

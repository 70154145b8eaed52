{{/* The manifest as JSON, with its target filled in. The account's rights are made for that target alone. */}}
{{- define "dnsfloor.manifest" -}}
{{- $manifest := deepCopy (.Values.manifest | default dict) }}
{{- if kindIs "string" $manifest }}
  {{- $manifest = fromYaml $manifest }}
  {{- with $manifest.Error }}{{ fail (printf "cannot read the value manifest: %s" .) }}{{ end }}
{{- end }}
{{- $dns := $manifest.dns | default dict }}
{{- if not (kindIs "map" $dns) }}{{ fail "cannot read the value manifest: dns must be a mapping" }}{{ end }}
{{- $namespace := $dns.namespace | default .Release.Namespace | toString }}
{{- $deployment := $dns.deployment | default "coredns" | toString }}
{{- if ne $namespace .Release.Namespace }}
  {{- fail (printf "cannot look after DNS in %s from %s: install the release in the DNS Deployment's namespace" $namespace .Release.Namespace) }}
{{- end }}
{{- if not (regexMatch "^[a-z0-9]([-a-z0-9]{0,44}[a-z0-9])?$" $deployment) }}
  {{- fail (printf "cannot look after %q: manifest.dns.deployment must be a name of at most 46 letters, digits and dashes" $deployment) }}
{{- end }}
{{- if eq $deployment .Release.Name }}
  {{- fail (printf "cannot call the release %s: that is the DNS Deployment's name; choose another" $deployment) }}
{{- end }}
{{- set $manifest "dns" (set (set $dns "namespace" $namespace) "deployment" $deployment) | toJson }}
{{- end }}

{{- define "dnsfloor.deployment" -}}
{{ (include "dnsfloor.manifest" . | fromJson).dns.deployment }}
{{- end }}

{{- define "dnsfloor.selector" -}}
{{ .Values.selector | default (dict "k8s-app" "kube-dns") | toJson }}
{{- end }}

{{- define "dnsfloor.maxReplicas" -}}
{{- $policy := (include "dnsfloor.manifest" . | fromJson).policy }}
{{- if not (kindIs "map" $policy) }}{{ $policy = dict }}{{ end }}
{{- max .Values.maxReplicas $policy.min $policy.max }}
{{- end }}

{{/* It also names objects that have no namespace. The mutating policies spare accounts by its prefix. */}}
{{- define "dnsfloor.account" -}}
dnsfloor-{{ .Release.Name }}-{{ sha256sum .Release.Namespace | trunc 6 }}
{{- end }}

{{- define "dnsfloor.labels" -}}
app.kubernetes.io/name: dnsfloor
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* What a member and the uninstall hook have in common. Their one container follows, still open. */}}
{{- define "dnsfloor.podSpec" -}}
serviceAccountName: {{ include "dnsfloor.account" . }}
automountServiceAccountToken: false
enableServiceLinks: false
# The Node's resolver, since cluster DNS may be what is broken.
dnsPolicy: Default
priorityClassName: {{ .Values.priorityClassName | default (include "dnsfloor.account" .) | quote }}
imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
volumes:
  - name: token
    projected:
      sources:
        - serviceAccountToken: {path: token, expirationSeconds: 3607}
        - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
containers:
  - name: dnsfloor
    image: {{ required "set the value image to the name under which you pushed the image that \"make image\" builds" .Values.image | quote }}
    imagePullPolicy: {{ .Values.imagePullPolicy }}
    resources: {{ toJson .Values.resources }}
    terminationMessagePolicy: FallbackToLogsOnError
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
    volumeMounts:
      - {name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
    env:
      {{- $selector := list }}
      {{- range $key, $value := include "dnsfloor.selector" . | fromJson }}{{ $selector = append $selector (printf "%s=%s" $key $value) }}{{ end }}
      # The heap is small and slow to fill, so collecting it sooner costs next to nothing.
      - {name: GOGC, value: "50"}
      # Every pod has this directory to itself. An emptyDir would make "kubectl drain" refuse the Node.
      - {name: DNSFLOOR_STATE_DIR, value: /dev/shm}
      - {name: DNSFLOOR_RELEASE, value: {{ .Release.Name | quote }}}
      - {name: DNSFLOOR_ACCOUNT, value: {{ include "dnsfloor.account" . | quote }}}
      - {name: DNSFLOOR_DEPLOYMENT, value: {{ include "dnsfloor.deployment" . | quote }}}
      - {name: DNSFLOOR_SELECTOR, value: {{ join "," $selector | quote }}}
      - {name: DNSFLOOR_MAX_REPLICAS, value: {{ include "dnsfloor.maxReplicas" . | quote }}}
      - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
      - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
      - {name: POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
      - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
{{- end }}

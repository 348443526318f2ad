# Written by `make manifests`: the chart with its defaults, and with Users and idle-first scale-down granted.
apiVersion: v1
kind: Namespace
metadata:
  name: warren
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# Source: warren/templates/disruption-budget.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: warren
  namespace: "warren"
  labels:
    app.kubernetes.io/name: warren
    app.kubernetes.io/instance: "warren"
    app.kubernetes.io/version: "0.2.0"
spec:
  minAvailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: warren
      app.kubernetes.io/instance: "warren"

---
# Source: warren/templates/service-account.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: warren
  namespace: "warren"
  labels:
    app.kubernetes.io/name: warren
    app.kubernetes.io/instance: "warren"
    app.kubernetes.io/version: "0.2.0"

---
# Source: warren/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
  name: bindings.warren.dev
spec:
  group: warren.dev
  names:
    categories:
    - warren
    kind: Binding
    plural: bindings
    shortNames:
    - wb
    singular: binding
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.exchange
      name: Exchange
      type: string
    - jsonPath: .spec.toQueue
      name: To queue
      type: string
    - jsonPath: .spec.toExchange
      name: To exchange
      type: string
    - jsonPath: .spec.vhost
      name: Vhost
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="AtRisk")].reason
      name: At risk
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: A route from a RabbitMQ exchange to a queue or to another exchange.
        properties:
          apiVersion:
            description: The group and version of this resource.
            type: string
          kind:
            description: The kind of this resource.
            type: string
          metadata:
            properties:
              name:
                maxLength: 253
                type: string
            type: object
          spec:
            description: What this Binding should be.
            properties:
              arguments:
                description: 'Binding arguments. For a headers exchange: x-match and
                  the headers. Values keep their types, so 1 is not "1".'
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              brokerRef:
                default:
                  name: default
                description: The Broker to use. Immutable.
                properties:
                  name:
                    default: default
                    description: The name of the Broker.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a Kubernetes name: use lower-case letters,
                        digits, ''-'' and ''.'''
                      rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                  namespace:
                    description: The Broker's namespace, by default this one. The
                      Broker must allow this namespace.
                    maxLength: 63
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a namespace: use lower-case letters, digits
                        and ''-'''
                      rule: self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                type: object
              deletionPolicy:
                default: Delete
                description: Whether deleting this resource removes its bindings from
                  the broker.
                enum:
                - Retain
                - Delete
                type: string
              exchange:
                description: The source exchange, by its name on the broker.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                    limit: shorten it'
                  rule: size(bytes(self)) <= 255
                - message: 'must not be ''.'' or ''..'' or hold a line break, which
                    RabbitMQ''s API cannot address: choose another name'
                  rule: '!(self in [''.'', ''..'']) && !self.contains(''\n'') && !self.contains(''\r'')'
                - message: 'is reserved (warren.dlx*, warren.retry.*, warren.return.*,
                    warren.alternate.*, warren.unroutable.* are Warren''s own): choose
                    another name'
                  rule: '!self.startsWith(''warren.dlx'') && !self.startsWith(''warren.retry.'')
                    && !self.startsWith(''warren.return.'') && !self.startsWith(''warren.alternate.'')
                    && !self.startsWith(''warren.unroutable.'')'
                - message: 'must name an exchange: the default exchange cannot be
                    declared or bound'
                  rule: self != ''
              routingKeys:
                default:
                - ""
                description: One binding is made for each key. A topic exchange reads
                  them as patterns.
                items:
                  maxLength: 255
                  type: string
                  x-kubernetes-validations:
                  - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                      limit: shorten it'
                    rule: size(bytes(self)) <= 255
                maxItems: 256
                minItems: 1
                type: array
              toExchange:
                description: The destination exchange, instead of toQueue.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                    limit: shorten it'
                  rule: size(bytes(self)) <= 255
                - message: 'must not be ''.'' or ''..'' or hold a line break, which
                    RabbitMQ''s API cannot address: choose another name'
                  rule: '!(self in [''.'', ''..'']) && !self.contains(''\n'') && !self.contains(''\r'')'
                - message: 'is reserved (warren.dlx*, warren.retry.*, warren.return.*,
                    warren.alternate.*, warren.unroutable.* are Warren''s own): choose
                    another name'
                  rule: '!self.startsWith(''warren.dlx'') && !self.startsWith(''warren.retry.'')
                    && !self.startsWith(''warren.return.'') && !self.startsWith(''warren.alternate.'')
                    && !self.startsWith(''warren.unroutable.'')'
                - message: 'must name an exchange: the default exchange cannot be
                    declared or bound'
                  rule: self != ''
              toQueue:
                description: The destination queue, by its name on the broker.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                    limit: shorten it'
                  rule: size(bytes(self)) <= 255
                - message: 'must not be ''.'' or ''..'' or hold a line break, which
                    RabbitMQ''s API cannot address: choose another name'
                  rule: '!(self in [''.'', ''..'']) && !self.contains(''\n'') && !self.contains(''\r'')'
                - message: 'must not be empty: give a name'
                  rule: self != ''
              vhost:
                description: The vhost; the Broker's defaultVhost by default. Immutable.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                    limit: shorten it'
                  rule: size(bytes(self)) <= 255
                - message: 'must not be ''.'' or ''..'' or hold a line break, which
                    RabbitMQ''s API cannot address: choose another name'
                  rule: '!(self in [''.'', ''..'']) && !self.contains(''\n'') && !self.contains(''\r'')'
                - message: 'must not be empty: give a name'
                  rule: self != ''
            required:
            - exchange
            type: object
            x-kubernetes-validations:
            - fieldPath: .brokerRef
              message: 'brokerRef is immutable: apply a new resource with the new
                value, then delete this one'
              rule: has(self.brokerRef) == has(oldSelf.brokerRef) && (!has(self.brokerRef)
                || self.brokerRef == oldSelf.brokerRef)
            - fieldPath: .vhost
              message: 'vhost is immutable: apply a new resource with the new value,
                then delete this one'
              rule: has(self.vhost) == has(oldSelf.vhost) && (!has(self.vhost) ||
                self.vhost == oldSelf.vhost)
            - message: give exactly one of toQueue and toExchange
              rule: has(self.toQueue) != has(self.toExchange)
          status:
            default:
              observedGeneration: -1
            description: What Warren last found.
            properties:
              bindings:
                description: The bindings that Warren manages for this resource. It
                  never removes any other.
                items:
                  properties:
                    arguments:
                      description: The binding's arguments.
                      nullable: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    exchange:
                      description: The source exchange.
                      type: string
                    routingKey:
                      description: The routing key.
                      type: string
                    toExchange:
                      description: The destination, if it is an exchange.
                      type: string
                    toQueue:
                      description: The destination, if it is a queue.
                      type: string
                  required:
                  - exchange
                  - routingKey
                  type: object
                type: array
              conditions:
                description: Ready, Reconciling and Stalled, as kstatus reads them,
                  and AtRisk if messages can be lost.
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause and the remedy.
                      type: string
                    observedGeneration:
                      description: The generation that this is about.
                      type: integer
                    reason:
                      description: The cause, as one word that scripts can rely on.
                      type: string
                    status:
                      description: Whether the condition holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: Ready, Reconciling, Stalled or AtRisk.
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                default: -1
                description: The generation that this status is about.
                type: integer
              ownership:
                description: What this resource made or adopted, and where. Its bindings
                  are in the same place.
                nullable: true
                properties:
                  objects:
                    description: What the resource's deletionPolicy applies to.
                    items:
                      properties:
                        kind:
                          description: What it is on the broker, such as queue or
                            user.
                          type: string
                        name:
                          description: Its name on the broker.
                          type: string
                        type:
                          description: The type of a queue or an exchange.
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                    type: array
                  rabbitmq:
                    description: A digest of the RabbitMQ cluster's id.
                    type: string
                  vhost:
                    description: The vhost, for objects that are in one.
                    type: string
                required:
                - rabbitmq
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
# Source: warren/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
  name: brokers.warren.dev
spec:
  group: warren.dev
  names:
    categories:
    - warren
    kind: Broker
    plural: brokers
    shortNames:
    - wbroker
    singular: broker
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.version
      name: Version
      type: string
    - jsonPath: .spec.managementUrl
      name: URL
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="AtRisk")].reason
      name: At risk
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: A RabbitMQ that Warren manages, and the namespaces that may use
          it.
        properties:
          apiVersion:
            description: The group and version of this resource.
            type: string
          kind:
            description: The kind of this resource.
            type: string
          metadata:
            properties:
              name:
                maxLength: 253
                type: string
            type: object
          spec:
            description: What this Broker should be.
            properties:
              allow:
                description: Which other namespaces may use which vhosts. Nobody by
                  default.
                items:
                  properties:
                    limits:
                      description: Caps for those vhosts, which a Vhost can lower
                        and cannot lift.
                      nullable: true
                      properties:
                        maxConnections:
                          description: The most client connections; -1 is unlimited.
                          maximum: 2147483647
                          minimum: -1
                          type: integer
                        maxQueues:
                          description: The most queues, dead-letter queues included;
                            -1 is unlimited.
                          maximum: 2147483647
                          minimum: -1
                          type: integer
                      type: object
                    links:
                      description: They may give Shovels and upstreams a URI, which
                        RabbitMQ connects to. False by default.
                      type: boolean
                    namespaceSelector:
                      description: Namespaces by label, instead of by name.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: Requirements that must all hold.
                          items:
                            properties:
                              key:
                                description: The label.
                                type: string
                              operator:
                                description: How to compare.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: The values, for In and NotIn.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-validations:
                            - fieldPath: .values
                              message: give values with In and NotIn, and none with
                                Exists and DoesNotExist
                              rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                                && size(self.values) > 0)
                          maxItems: 64
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: Labels that must all be present.
                          nullable: true
                          type: object
                      type: object
                    namespaces:
                      description: Namespaces by name.
                      items:
                        maxLength: 63
                        type: string
                        x-kubernetes-validations:
                        - message: 'must be a namespace: use lower-case letters, digits
                            and ''-'''
                          rule: self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                      maxItems: 256
                      type: array
                    ownVhost:
                      description: Each may create, with a Vhost, and then use the
                        vhost that has the namespace's name. vhosts is then optional.
                      type: boolean
                    vhosts:
                      description: The vhosts that they may use; ["*"] for all.
                      items:
                        type: string
                      minItems: 1
                      type: array
                  type: object
                  x-kubernetes-validations:
                  - message: give exactly one of namespaces and namespaceSelector
                    rule: has(self.namespaces) != has(self.namespaceSelector)
                  - fieldPath: .vhosts
                    message: 'give vhosts, or ownVhost: true'
                    rule: has(self.vhosts) || (has(self.ownVhost) && self.ownVhost)
                  - fieldPath: .limits
                    message: 'limits apply to the namespaces'' own vhosts: set ownVhost:
                      true, or remove them'
                    rule: '!has(self.limits) || (has(self.ownVhost) && self.ownVhost)'
                maxItems: 128
                type: array
              amqpUrl:
                description: amqp:// or amqps://, no credentials. Without it, Workers
                  wake seconds later.
                maxLength: 2048
                type: string
                x-kubernetes-validations:
                - message: must look like amqp://rabbitmq:5672 or amqps://host; credentials
                    go in credentialsSecretRef, and a vhost in defaultVhost
                  rule: self.matches(r'^amqps?://([A-Za-z0-9._-]+|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?/?$')
              compactPatterns:
                description: Writes shorter policy patterns, which is quicker in a
                  large vhost. True by default.
                type: boolean
              credentialsSecretRef:
                description: The Secret with Warren's broker user. Rotating it needs
                  no restart.
                nullable: true
                properties:
                  name:
                    description: The name of the Secret, in this resource's namespace.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a Kubernetes name: use lower-case letters,
                        digits, ''-'' and ''.'''
                      rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                  passwordKey:
                    default: password
                    description: The Secret's key that holds the password.
                    type: string
                  usernameKey:
                    default: username
                    description: The Secret's key that holds the user name.
                    type: string
                required:
                - name
                type: object
              defaultVhost:
                default: /
                description: The vhost of resources that name none. Immutable.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                    limit: shorten it'
                  rule: size(bytes(self)) <= 255
                - message: 'must not be ''.'' or ''..'' or hold a line break, which
                    RabbitMQ''s API cannot address: choose another name'
                  rule: '!(self in [''.'', ''..'']) && !self.contains(''\n'') && !self.contains(''\r'')'
                - message: 'must not be empty: give a name'
                  rule: self != ''
              id:
                description: Marks this Broker's policies and users; <namespace>.<name>
                  by default. Two clusters that share a RabbitMQ need different ids.
                  Immutable.
                maxLength: 128
                type: string
                x-kubernetes-validations:
                - message: 'must be a plain word: use letters, digits, ''.'', ''_''
                    and ''-'''
                  rule: self.matches(r'^[A-Za-z0-9][A-Za-z0-9._-]*$')
              managementUrl:
                description: 'The management API: HTTP or HTTPS, with an optional
                  path prefix, no credentials.'
                maxLength: 2048
                type: string
                x-kubernetes-validations:
                - message: must look like http://rabbitmq:15672 or https://host/prefix;
                    credentials go in credentialsSecretRef
                  rule: self.matches(r'^https?://([A-Za-z0-9._-]+|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?(/[A-Za-z0-9._~%/-]*)?$')
              oauth2:
                description: OAuth 2 client credentials, instead of credentialsSecretRef.
                nullable: true
                properties:
                  clientSecretRef:
                    description: A Secret with the keys client-id and client-secret.
                    properties:
                      name:
                        description: The name of the Secret, in this resource's namespace.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: 'must be a Kubernetes name: use lower-case letters,
                            digits, ''-'' and ''.'''
                          rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                    required:
                    - name
                    type: object
                  parameters:
                    additionalProperties:
                      type: string
                    description: Further fields of the token request, such as audience
                      or resource.
                    maxProperties: 32
                    nullable: true
                    type: object
                  scopes:
                    description: The scopes to ask for.
                    items:
                      maxLength: 1024
                      type: string
                      x-kubernetes-validations:
                      - message: 'must be one scope, with no space in it: list each
                          by itself'
                        rule: self.matches(r'^[!-~]+$')
                    maxItems: 64
                    type: array
                  tokenUrl:
                    description: The issuer's token endpoint, with no credentials.
                    maxLength: 2048
                    type: string
                    x-kubernetes-validations:
                    - message: must look like https://login.example.com/oauth2/token;
                        credentials go in clientSecretRef, and a query in parameters
                      rule: self.matches(r'^https?://([A-Za-z0-9._-]+|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?(/[A-Za-z0-9._~%:/-]*)?$')
                required:
                - tokenUrl
                - clientSecretRef
                type: object
                x-kubernetes-validations:
                - fieldPath: .parameters
                  message: 'Warren sets client_id, client_secret, grant_type, scope
                    itself: use clientSecretRef and scopes'
                  rule: '!has(self.parameters) || ![''client_id'', ''client_secret'',
                    ''grant_type'', ''scope''].exists(name, name in self.parameters)'
              policyPriority:
                default: 100
                description: The priority of Warren's policies.
                maximum: 2147483647
                minimum: -2147483647
                type: integer
              rabbitmqClusterRef:
                description: A Cluster Operator's RabbitmqCluster, instead of the
                  URLs and the credentials.
                nullable: true
                properties:
                  name:
                    description: The name of the RabbitmqCluster, in this namespace.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a Kubernetes name: use lower-case letters,
                        digits, ''-'' and ''.'''
                      rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                required:
                - name
                type: object
              resyncInterval:
                default: 30s
                description: How often Warren reads the broker and the Secrets again,
                  to repair changes. At least 1s.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: must be a duration with units, largest first, such as 500ms,
                    2s, 1h30m or 7d
                  rule: (self != '' && self.matches('^(?:([0-9]{1,4})d)?(?:([0-9]{1,5}(?:[.][0-9]{1,3})?)h)?(?:([0-9]{1,7}(?:[.][0-9]{1,3})?)m)?(?:([0-9]{1,9}(?:[.][0-9]{1,3})?)s)?(?:([0-9]{1,12})ms)?$'))
                - message: 'must be at least 1s: each resync reads every vhost in
                    use'
                  rule: '!(self != '''' && self.matches(''^(?:([0-9]{1,4})d)?(?:([0-9]{1,5}(?:[.][0-9]{1,3})?)h)?(?:([0-9]{1,7}(?:[.][0-9]{1,3})?)m)?(?:([0-9]{1,9}(?:[.][0-9]{1,3})?)s)?(?:([0-9]{1,12})ms)?$''))
                    || timestamp((self.contains(''d'') ? int(self.split(''d'')[0])
                    : 0) * 86400) + duration(''0s'' + self.substring(self.indexOf(''d'')
                    + 1)) >= timestamp(0) + duration(''1s'')'
              tls:
                description: A private CA and a client certificate.
                nullable: true
                properties:
                  caSecretRef:
                    description: A private CA to trust instead of the system's CAs.
                    nullable: true
                    properties:
                      key:
                        default: ca.crt
                        description: The Secret's key that holds the CA certificates,
                          as PEM.
                        type: string
                      name:
                        description: The name of the Secret, in this resource's namespace.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: 'must be a Kubernetes name: use lower-case letters,
                            digits, ''-'' and ''.'''
                          rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                    required:
                    - name
                    type: object
                  clientCertSecretRef:
                    description: A Secret with tls.crt and tls.key, for mutual TLS.
                    nullable: true
                    properties:
                      name:
                        description: The name of the Secret, in this resource's namespace.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: 'must be a Kubernetes name: use lower-case letters,
                            digits, ''-'' and ''.'''
                          rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                    required:
                    - name
                    type: object
                type: object
            type: object
            x-kubernetes-validations:
            - message: give managementUrl and credentialsSecretRef or oauth2, or else
                rabbitmqClusterRef
              rule: has(self.rabbitmqClusterRef) || (has(self.managementUrl) && (has(self.credentialsSecretRef)
                || has(self.oauth2)))
            - fieldPath: .oauth2
              message: 'oauth2 is the login: give managementUrl with it, and neither
                credentialsSecretRef nor rabbitmqClusterRef'
              rule: '!has(self.oauth2) || !(has(self.credentialsSecretRef) || has(self.rabbitmqClusterRef))'
            - fieldPath: .rabbitmqClusterRef
              message: 'rabbitmqClusterRef replaces managementUrl, amqpUrl and credentialsSecretRef:
                remove it or them'
              rule: '!has(self.rabbitmqClusterRef) || !(has(self.managementUrl) ||
                has(self.amqpUrl) || has(self.credentialsSecretRef))'
            - fieldPath: .defaultVhost
              message: 'defaultVhost is immutable: resources rely on it; set vhost
                on new resources, or add another Broker'
              rule: has(self.defaultVhost) == has(oldSelf.defaultVhost) && (!has(self.defaultVhost)
                || self.defaultVhost == oldSelf.defaultVhost)
            - fieldPath: .id
              message: 'id is immutable: Warren''s policies are named after it; add
                another Broker, and use warren.dev/take-over'
              rule: has(self.id) == has(oldSelf.id) && (!has(self.id) || self.id ==
                oldSelf.id)
          status:
            default:
              observedGeneration: -1
            description: What Warren last found.
            properties:
              conditions:
                description: Ready, Reconciling and Stalled, as kstatus reads them,
                  and AtRisk if messages can be lost.
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause and the remedy.
                      type: string
                    observedGeneration:
                      description: The generation that this is about.
                      type: integer
                    reason:
                      description: The cause, as one word that scripts can rely on.
                      type: string
                    status:
                      description: Whether the condition holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: Ready, Reconciling, Stalled or AtRisk.
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              leftBehind:
                description: The RabbitMQs that it led to before, and that may still
                  hold messages.
                items:
                  properties:
                    messages:
                      description: In declared queues at the last reading. Absent
                        if there was none.
                      type: integer
                    queues:
                      description: The fullest of those queues.
                      items:
                        properties:
                          messages:
                            description: All its messages, unacknowledged ones too.
                            type: integer
                          name:
                            description: Its name.
                            type: string
                          vhost:
                            description: Its vhost.
                            type: string
                        required:
                        - vhost
                        - name
                        - messages
                        type: object
                      type: array
                    rabbitmq:
                      description: A digest of the earlier RabbitMQ cluster's id.
                      type: string
                    since:
                      description: When the Broker first led elsewhere.
                      format: date-time
                      type: string
                  required:
                  - rabbitmq
                  - since
                  type: object
                type: array
              observedGeneration:
                default: -1
                description: The generation that this status is about.
                type: integer
              rabbitmq:
                description: A digest of the id of the RabbitMQ cluster that it last
                  reached.
                type: string
              version:
                description: RabbitMQ's version.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
# Source: warren/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
  name: exchanges.warren.dev
spec:
  group: warren.dev
  names:
    categories:
    - warren
    kind: Exchange
    plural: exchanges
    shortNames:
    - wx
    singular: exchange
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.type
      name: Type
      type: string
    - jsonPath: .spec.vhost
      name: Vhost
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="AtRisk")].reason
      name: At risk
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: A RabbitMQ exchange.
        properties:
          apiVersion:
            description: The group and version of this resource.
            type: string
          kind:
            description: The kind of this resource.
            type: string
          metadata:
            properties:
              name:
                maxLength: 253
                type: string
            type: object
          spec:
            description: What this Exchange should be.
            properties:
              alternateExchange:
                description: The exchange that gets messages which match no binding.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                    limit: shorten it'
                  rule: size(bytes(self)) <= 255
                - message: 'must not be ''.'' or ''..'' or hold a line break, which
                    RabbitMQ''s API cannot address: choose another name'
                  rule: '!(self in [''.'', ''..'']) && !self.contains(''\n'') && !self.contains(''\r'')'
                - message: 'is reserved (warren.dlx*, warren.retry.*, warren.return.*,
                    warren.alternate.*, warren.unroutable.* are Warren''s own): choose
                    another name'
                  rule: '!self.startsWith(''warren.dlx'') && !self.startsWith(''warren.retry.'')
                    && !self.startsWith(''warren.return.'') && !self.startsWith(''warren.alternate.'')
                    && !self.startsWith(''warren.unroutable.'')'
                - message: 'must name an exchange: the default exchange cannot be
                    declared or bound'
                  rule: self != ''
              arguments:
                description: Arguments, used only when the exchange is created.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              autoDelete:
                description: RabbitMQ deletes it with its last binding. False by default.
                  Set only at creation. Warren makes it again, as it does a transient
                  one.
                type: boolean
              brokerRef:
                default:
                  name: default
                description: The Broker to use. Immutable.
                properties:
                  name:
                    default: default
                    description: The name of the Broker.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a Kubernetes name: use lower-case letters,
                        digits, ''-'' and ''.'''
                      rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                  namespace:
                    description: The Broker's namespace, by default this one. The
                      Broker must allow this namespace.
                    maxLength: 63
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a namespace: use lower-case letters, digits
                        and ''-'''
                      rule: self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                type: object
              deletionPolicy:
                default: Retain
                description: 'What deleting this resource does to the exchange: Retain
                  keeps it, IfIdle deletes it if no binding is left, Delete deletes
                  it with its bindings.'
                enum:
                - Retain
                - IfIdle
                - Delete
                type: string
              durable:
                description: False lets a restart delete it. True by default. Set
                  only at creation. Warren makes it again within one resyncInterval,
                  and publishes fail until then.
                type: boolean
              extraPolicy:
                description: Other policy keys, passed to RabbitMQ as they are. A
                  key that has a field is refused.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              internal:
                default: false
                description: Only other exchanges may publish to it. Set only at creation.
                  A definitions export of RabbitMQ 4.3 then does not restore.
                type: boolean
              name:
                description: The name on the broker; metadata.name by default. Immutable.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                    limit: shorten it'
                  rule: size(bytes(self)) <= 255
                - message: 'must not be ''.'' or ''..'' or hold a line break, which
                    RabbitMQ''s API cannot address: choose another name'
                  rule: '!(self in [''.'', ''..'']) && !self.contains(''\n'') && !self.contains(''\r'')'
                - message: 'is reserved (warren.dlx*, warren.retry.*, warren.return.*,
                    warren.alternate.*, warren.unroutable.* are Warren''s own): choose
                    another name'
                  rule: '!self.startsWith(''warren.dlx'') && !self.startsWith(''warren.retry.'')
                    && !self.startsWith(''warren.return.'') && !self.startsWith(''warren.alternate.'')
                    && !self.startsWith(''warren.unroutable.'')'
                - message: 'must name an exchange: the default exchange cannot be
                    declared or bound'
                  rule: self != ''
              overridePolicies:
                default: false
                description: Adopt an existing object even if keys of its current
                  policy will no longer apply.
                type: boolean
              type:
                description: direct, fanout, topic, headers, or a plugin's type. RabbitMQ
                  cannot change it later.
                maxLength: 128
                type: string
                x-kubernetes-validations:
                - message: must be direct, fanout, topic, headers, or a plugin's type,
                    which starts with x-
                  rule: self.matches(r'^(direct|fanout|topic|headers|x-[A-Za-z0-9_.-]+)$')
              unroutableQueue:
                description: A quorum queue that keeps messages which match no binding,
                  instead of alternateExchange.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                    limit: shorten it'
                  rule: size(bytes(self)) <= 255
                - message: 'must not be ''.'' or ''..'' or hold a line break, which
                    RabbitMQ''s API cannot address: choose another name'
                  rule: '!(self in [''.'', ''..'']) && !self.contains(''\n'') && !self.contains(''\r'')'
                - message: 'must not be empty: give a name'
                  rule: self != ''
                - message: 'is reserved (amq.* by RabbitMQ; warren.dlx*, warren.retry.*,
                    warren.return.*, warren.alternate.*, warren.unroutable.* by Warren):
                    choose another name'
                  rule: '!self.startsWith(''amq.'') && !self.startsWith(''warren.dlx'')
                    && !self.startsWith(''warren.retry.'') && !self.startsWith(''warren.return.'')
                    && !self.startsWith(''warren.alternate.'') && !self.startsWith(''warren.unroutable.'')'
              vhost:
                description: The vhost; the Broker's defaultVhost by default. Immutable.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                    limit: shorten it'
                  rule: size(bytes(self)) <= 255
                - message: 'must not be ''.'' or ''..'' or hold a line break, which
                    RabbitMQ''s API cannot address: choose another name'
                  rule: '!(self in [''.'', ''..'']) && !self.contains(''\n'') && !self.contains(''\r'')'
                - message: 'must not be empty: give a name'
                  rule: self != ''
            required:
            - type
            type: object
            x-kubernetes-validations:
            - fieldPath: .brokerRef
              message: 'brokerRef is immutable: apply a new resource with the new
                value, then delete this one'
              rule: has(self.brokerRef) == has(oldSelf.brokerRef) && (!has(self.brokerRef)
                || self.brokerRef == oldSelf.brokerRef)
            - fieldPath: .vhost
              message: 'vhost is immutable: apply a new resource with the new value,
                then delete this one'
              rule: has(self.vhost) == has(oldSelf.vhost) && (!has(self.vhost) ||
                self.vhost == oldSelf.vhost)
            - fieldPath: .unroutableQueue
              message: give either alternateExchange or unroutableQueue, not both
              rule: '!(has(self.alternateExchange) && has(self.unroutableQueue))'
          status:
            default:
              observedGeneration: -1
            description: What Warren last found.
            properties:
              bindings:
                description: The bindings that Warren manages for this resource. It
                  never removes any other.
                items:
                  properties:
                    arguments:
                      description: The binding's arguments.
                      nullable: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    exchange:
                      description: The source exchange.
                      type: string
                    routingKey:
                      description: The routing key.
                      type: string
                    toExchange:
                      description: The destination, if it is an exchange.
                      type: string
                    toQueue:
                      description: The destination, if it is a queue.
                      type: string
                  required:
                  - exchange
                  - routingKey
                  type: object
                type: array
              conditions:
                description: Ready, Reconciling and Stalled, as kstatus reads them,
                  and AtRisk if messages can be lost.
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause and the remedy.
                      type: string
                    observedGeneration:
                      description: The generation that this is about.
                      type: integer
                    reason:
                      description: The cause, as one word that scripts can rely on.
                      type: string
                    status:
                      description: Whether the condition holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: Ready, Reconciling, Stalled or AtRisk.
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              hiddenPolicy:
                description: Another policy whose keys Warren's policy overrides.
                type: string
              observedGeneration:
                default: -1
                description: The generation that this status is about.
                type: integer
              owned:
                description: This resource created or adopted its object, so its deletionPolicy
                  applies.
                type: boolean
              ownership:
                description: What this resource made or adopted, and where. Its bindings
                  are in the same place.
                nullable: true
                properties:
                  objects:
                    description: What the resource's deletionPolicy applies to.
                    items:
                      properties:
                        kind:
                          description: What it is on the broker, such as queue or
                            user.
                          type: string
                        name:
                          description: Its name on the broker.
                          type: string
                        type:
                          description: The type of a queue or an exchange.
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                    type: array
                  rabbitmq:
                    description: A digest of the RabbitMQ cluster's id.
                    type: string
                  vhost:
                    description: The vhost, for objects that are in one.
                    type: string
                required:
                - rabbitmq
                type: object
              policy:
                description: The policy in effect.
                type: string
              tookOver:
                description: The take-over annotation has been used.
                type: boolean
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - fieldPath: .spec.name
          message: 'name is immutable: apply a new resource with the new value, then
            delete this one'
          rule: '(has(self.spec.name) ? self.spec.name : self.metadata.name) == (has(oldSelf.spec.name)
            ? oldSelf.spec.name : oldSelf.metadata.name)'
        - fieldPath: .spec.name
          message: 'metadata.name, which is also the name on the broker, is reserved
            (warren.dlx*, warren.retry.*, warren.return.*, warren.alternate.*, warren.unroutable.*
            are Warren''s own): choose another name, or set spec.name'
          rule: has(self.spec.name) || (!self.metadata.name.startsWith('warren.dlx')
            && !self.metadata.name.startsWith('warren.retry.') && !self.metadata.name.startsWith('warren.return.')
            && !self.metadata.name.startsWith('warren.alternate.') && !self.metadata.name.startsWith('warren.unroutable.'))
    served: true
    storage: true
    subresources:
      status: {}
---
# Source: warren/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
  name: federationupstreams.warren.dev
spec:
  group: warren.dev
  names:
    categories:
    - warren
    kind: FederationUpstream
    plural: federationupstreams
    shortNames:
    - wupstream
    singular: federationupstream
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.uriSecretRef.name
      name: Secret
      type: string
    - jsonPath: .spec.vhost
      name: Vhost
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="AtRisk")].reason
      name: At risk
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: Another broker or vhost, from which federated exchanges and queues
          get messages.
        properties:
          apiVersion:
            description: The group and version of this resource.
            type: string
          kind:
            description: The kind of this resource.
            type: string
          metadata:
            properties:
              name:
                maxLength: 253
                type: string
            type: object
          spec:
            description: What this FederationUpstream should be.
            properties:
              ackMode:
                default: on-confirm
                description: When a message leaves its source. Only on-confirm loses
                  none if a connection fails.
                enum:
                - on-confirm
                - on-publish
                - no-ack
                type: string
              brokerRef:
                default:
                  name: default
                description: The Broker to use. Immutable.
                properties:
                  name:
                    default: default
                    description: The name of the Broker.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a Kubernetes name: use lower-case letters,
                        digits, ''-'' and ''.'''
                      rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                  namespace:
                    description: The Broker's namespace, by default this one. The
                      Broker must allow this namespace.
                    maxLength: 63
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a namespace: use lower-case letters, digits
                        and ''-'''
                      rule: self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                type: object
              deletionPolicy:
                default: Retain
                description: Whether deleting this resource stops the link. With Retain
                  it goes on moving messages.
                enum:
                - Retain
                - Delete
                type: string
              exchange:
                description: The upstream exchange; by default named like the federated
                  one.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                    limit: shorten it'
                  rule: size(bytes(self)) <= 255
                - message: 'must not be ''.'' or ''..'' or hold a line break, which
                    RabbitMQ''s API cannot address: choose another name'
                  rule: '!(self in [''.'', ''..'']) && !self.contains(''\n'') && !self.contains(''\r'')'
                - message: 'must not be empty: give a name'
                  rule: self != ''
              expires:
                description: An exchange link's upstream queue is deleted, with its
                  messages, once unused for this long.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: must be a duration with units, largest first, such as 500ms,
                    2s, 1h30m or 7d
                  rule: (self != '' && self.matches('^(?:([0-9]{1,4})d)?(?:([0-9]{1,5}(?:[.][0-9]{1,3})?)h)?(?:([0-9]{1,7}(?:[.][0-9]{1,3})?)m)?(?:([0-9]{1,9}(?:[.][0-9]{1,3})?)s)?(?:([0-9]{1,12})ms)?$'))
                - message: 'must be at least 1ms: leave it out to keep the queue'
                  rule: '!(self != '''' && self.matches(''^(?:([0-9]{1,4})d)?(?:([0-9]{1,5}(?:[.][0-9]{1,3})?)h)?(?:([0-9]{1,7}(?:[.][0-9]{1,3})?)m)?(?:([0-9]{1,9}(?:[.][0-9]{1,3})?)s)?(?:([0-9]{1,12})ms)?$''))
                    || timestamp((self.contains(''d'') ? int(self.split(''d'')[0])
                    : 0) * 86400) + duration(''0s'' + self.substring(self.indexOf(''d'')
                    + 1)) >= timestamp(0) + duration(''1ms'')'
              extra:
                description: RabbitMQ's other keys, passed on as they are. URIs and
                  keys that have a field are refused.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              maxHops:
                description: How many exchange links a message may cross; RabbitMQ's
                  default is 1.
                maximum: 2147483647
                minimum: 1
                type: integer
              messageTTL:
                description: How long a message may wait in an exchange link's upstream
                  queue.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: must be a duration with units, largest first, such as 500ms,
                    2s, 1h30m or 7d
                  rule: (self != '' && self.matches('^(?:([0-9]{1,4})d)?(?:([0-9]{1,5}(?:[.][0-9]{1,3})?)h)?(?:([0-9]{1,7}(?:[.][0-9]{1,3})?)m)?(?:([0-9]{1,9}(?:[.][0-9]{1,3})?)s)?(?:([0-9]{1,12})ms)?$'))
              name:
                description: The name on the broker; metadata.name by default. Immutable.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                    limit: shorten it'
                  rule: size(bytes(self)) <= 255
                - message: 'must not be ''.'' or ''..'' or hold a line break, which
                    RabbitMQ''s API cannot address: choose another name'
                  rule: '!(self in [''.'', ''..'']) && !self.contains(''\n'') && !self.contains(''\r'')'
                - message: 'must not be empty: give a name'
                  rule: self != ''
              prefetch:
                description: The most messages in transit; RabbitMQ's default is 1000.
                maximum: 65535
                minimum: 0
                type: integer
              queue:
                description: The upstream queue; by default named like the federated
                  one.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                    limit: shorten it'
                  rule: size(bytes(self)) <= 255
                - message: 'must not be ''.'' or ''..'' or hold a line break, which
                    RabbitMQ''s API cannot address: choose another name'
                  rule: '!(self in [''.'', ''..'']) && !self.contains(''\n'') && !self.contains(''\r'')'
                - message: 'must not be empty: give a name'
                  rule: self != ''
              reconnectDelay:
                description: The wait before connecting again, rounded up to seconds.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: must be a duration with units, largest first, such as 500ms,
                    2s, 1h30m or 7d
                  rule: (self != '' && self.matches('^(?:([0-9]{1,4})d)?(?:([0-9]{1,5}(?:[.][0-9]{1,3})?)h)?(?:([0-9]{1,7}(?:[.][0-9]{1,3})?)m)?(?:([0-9]{1,9}(?:[.][0-9]{1,3})?)s)?(?:([0-9]{1,12})ms)?$'))
                - message: 'must be at least 1s: RabbitMQ counts it in seconds'
                  rule: '!(self != '''' && self.matches(''^(?:([0-9]{1,4})d)?(?:([0-9]{1,5}(?:[.][0-9]{1,3})?)h)?(?:([0-9]{1,7}(?:[.][0-9]{1,3})?)m)?(?:([0-9]{1,9}(?:[.][0-9]{1,3})?)s)?(?:([0-9]{1,12})ms)?$''))
                    || timestamp((self.contains(''d'') ? int(self.split(''d'')[0])
                    : 0) * 86400) + duration(''0s'' + self.substring(self.indexOf(''d'')
                    + 1)) >= timestamp(0) + duration(''1s'')'
              uriSecretRef:
                description: A Secret with the URI of the upstream.
                properties:
                  key:
                    default: uri
                    description: The Secret's key that holds the AMQP URI, or several
                      with one on each line.
                    type: string
                  name:
                    description: The name of the Secret, in this resource's namespace.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a Kubernetes name: use lower-case letters,
                        digits, ''-'' and ''.'''
                      rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                required:
                - name
                type: object
              vhost:
                description: The vhost; the Broker's defaultVhost by default. Immutable.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                    limit: shorten it'
                  rule: size(bytes(self)) <= 255
                - message: 'must not be ''.'' or ''..'' or hold a line break, which
                    RabbitMQ''s API cannot address: choose another name'
                  rule: '!(self in [''.'', ''..'']) && !self.contains(''\n'') && !self.contains(''\r'')'
                - message: 'must not be empty: give a name'
                  rule: self != ''
            required:
            - uriSecretRef
            type: object
            x-kubernetes-validations:
            - fieldPath: .brokerRef
              message: 'brokerRef is immutable: apply a new resource with the new
                value, then delete this one'
              rule: has(self.brokerRef) == has(oldSelf.brokerRef) && (!has(self.brokerRef)
                || self.brokerRef == oldSelf.brokerRef)
            - fieldPath: .vhost
              message: 'vhost is immutable: apply a new resource with the new value,
                then delete this one'
              rule: has(self.vhost) == has(oldSelf.vhost) && (!has(self.vhost) ||
                self.vhost == oldSelf.vhost)
          status:
            default:
              observedGeneration: -1
            description: What Warren last found.
            properties:
              conditions:
                description: Ready, Reconciling and Stalled, as kstatus reads them,
                  and AtRisk if messages can be lost.
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause and the remedy.
                      type: string
                    observedGeneration:
                      description: The generation that this is about.
                      type: integer
                    reason:
                      description: The cause, as one word that scripts can rely on.
                      type: string
                    status:
                      description: Whether the condition holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: Ready, Reconciling, Stalled or AtRisk.
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                default: -1
                description: The generation that this status is about.
                type: integer
              owned:
                description: This resource created or adopted its object, so its deletionPolicy
                  applies.
                type: boolean
              ownership:
                description: What this resource made or adopted, and where. Its bindings
                  are in the same place.
                nullable: true
                properties:
                  objects:
                    description: What the resource's deletionPolicy applies to.
                    items:
                      properties:
                        kind:
                          description: What it is on the broker, such as queue or
                            user.
                          type: string
                        name:
                          description: Its name on the broker.
                          type: string
                        type:
                          description: The type of a queue or an exchange.
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                    type: array
                  rabbitmq:
                    description: A digest of the RabbitMQ cluster's id.
                    type: string
                  vhost:
                    description: The vhost, for objects that are in one.
                    type: string
                required:
                - rabbitmq
                type: object
              tookOver:
                description: The take-over annotation has been used.
                type: boolean
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - fieldPath: .spec.name
          message: 'name is immutable: apply a new resource with the new value, then
            delete this one'
          rule: '(has(self.spec.name) ? self.spec.name : self.metadata.name) == (has(oldSelf.spec.name)
            ? oldSelf.spec.name : oldSelf.metadata.name)'
    served: true
    storage: true
    subresources:
      status: {}
---
# Source: warren/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
  name: policies.warren.dev
spec:
  group: warren.dev
  names:
    categories:
    - warren
    kind: Policy
    plural: policies
    shortNames:
    - wpolicy
    singular: policy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.pattern
      name: Pattern
      type: string
    - jsonPath: .spec.priority
      name: Priority
      type: integer
    - jsonPath: .status.governs
      name: Governs
      type: integer
    - jsonPath: .spec.vhost
      name: Vhost
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="AtRisk")].reason
      name: At risk
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: A RabbitMQ policy or operator policy, for the queues and exchanges
          that applications declare.
        properties:
          apiVersion:
            description: The group and version of this resource.
            type: string
          kind:
            description: The kind of this resource.
            type: string
          metadata:
            properties:
              name:
                maxLength: 253
                type: string
            type: object
          spec:
            description: What this Policy should be.
            properties:
              applyTo:
                default: queues
                description: The kind of object that it applies to.
                enum:
                - queues
                - classic_queues
                - quorum_queues
                - streams
                - exchanges
                - all
                type: string
              brokerRef:
                default:
                  name: default
                description: The Broker to use. Immutable.
                properties:
                  name:
                    default: default
                    description: The name of the Broker.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a Kubernetes name: use lower-case letters,
                        digits, ''-'' and ''.'''
                      rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                  namespace:
                    description: The Broker's namespace, by default this one. The
                      Broker must allow this namespace.
                    maxLength: 63
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a namespace: use lower-case letters, digits
                        and ''-'''
                      rule: self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                type: object
              definition:
                description: RabbitMQ's policy keys, in RabbitMQ's units.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              deletionPolicy:
                default: Retain
                description: Whether deleting this resource deletes the policy.
                enum:
                - Retain
                - Delete
                type: string
              name:
                description: 'The name on the broker; metadata.name by default. Immutable.
                  Names that start with warren: are reserved.'
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                    limit: shorten it'
                  rule: size(bytes(self)) <= 255
                - message: 'must not be ''.'' or ''..'' or hold a line break, which
                    RabbitMQ''s API cannot address: choose another name'
                  rule: '!(self in [''.'', ''..'']) && !self.contains(''\n'') && !self.contains(''\r'')'
                - message: 'must not be empty: give a name'
                  rule: self != ''
                - message: 'is reserved (warren:* are Warren''s own policies): choose
                    another name'
                  rule: '!self.startsWith(''warren:'')'
              operator:
                default: false
                description: An operator policy, which caps all others, Warren's included.
                  Only in the Broker's namespace, and the Broker's user needs the
                  administrator tag. Immutable.
                type: boolean
              pattern:
                description: A regular expression of up to 1,024 bytes. It matches
                  anywhere in a name unless you anchor it.
                maxLength: 2048
                type: string
                x-kubernetes-validations:
                - message: 'must be at most 1024 bytes in UTF-8, which is RabbitMQ''s
                    limit: split it over two Policies'
                  rule: size(bytes(self)) <= 1024
              priority:
                default: 0
                description: Of the policies that match an object, only the highest
                  applies. Outside the Broker's namespace it must be below the Broker's
                  policyPriority.
                maximum: 2147483647
                minimum: -2147483647
                type: integer
              vhost:
                description: The vhost; the Broker's defaultVhost by default. Immutable.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                    limit: shorten it'
                  rule: size(bytes(self)) <= 255
                - message: 'must not be ''.'' or ''..'' or hold a line break, which
                    RabbitMQ''s API cannot address: choose another name'
                  rule: '!(self in [''.'', ''..'']) && !self.contains(''\n'') && !self.contains(''\r'')'
                - message: 'must not be empty: give a name'
                  rule: self != ''
            required:
            - pattern
            - definition
            type: object
            x-kubernetes-validations:
            - fieldPath: .brokerRef
              message: 'brokerRef is immutable: apply a new resource with the new
                value, then delete this one'
              rule: has(self.brokerRef) == has(oldSelf.brokerRef) && (!has(self.brokerRef)
                || self.brokerRef == oldSelf.brokerRef)
            - fieldPath: .vhost
              message: 'vhost is immutable: apply a new resource with the new value,
                then delete this one'
              rule: has(self.vhost) == has(oldSelf.vhost) && (!has(self.vhost) ||
                self.vhost == oldSelf.vhost)
            - fieldPath: .operator
              message: 'operator is immutable: apply a new resource with the new value,
                then delete this one'
              rule: has(self.operator) == has(oldSelf.operator) && (!has(self.operator)
                || self.operator == oldSelf.operator)
            - fieldPath: .applyTo
              message: 'an operator policy applies only to queues: use queues, or
                a type of queue'
              rule: '!self.operator || !(self.applyTo in [''exchanges'', ''all''])'
          status:
            default:
              observedGeneration: -1
            description: What Warren last found.
            properties:
              conditions:
                description: Ready, Reconciling and Stalled, as kstatus reads them,
                  and AtRisk if messages can be lost.
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause and the remedy.
                      type: string
                    observedGeneration:
                      description: The generation that this is about.
                      type: integer
                    reason:
                      description: The cause, as one word that scripts can rely on.
                      type: string
                    status:
                      description: Whether the condition holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: Ready, Reconciling, Stalled or AtRisk.
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              governs:
                description: How many queues and exchanges it is in effect on.
                type: integer
              observedGeneration:
                default: -1
                description: The generation that this status is about.
                type: integer
              outranked:
                description: How many it matches that another policy takes. RabbitMQ
                  skips it for a queue whose type lacks one of its keys, and that
                  queue is in neither count.
                type: integer
              owned:
                description: This resource created or adopted its object, so its deletionPolicy
                  applies.
                type: boolean
              ownership:
                description: What this resource made or adopted, and where. Its bindings
                  are in the same place.
                nullable: true
                properties:
                  objects:
                    description: What the resource's deletionPolicy applies to.
                    items:
                      properties:
                        kind:
                          description: What it is on the broker, such as queue or
                            user.
                          type: string
                        name:
                          description: Its name on the broker.
                          type: string
                        type:
                          description: The type of a queue or an exchange.
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                    type: array
                  rabbitmq:
                    description: A digest of the RabbitMQ cluster's id.
                    type: string
                  vhost:
                    description: The vhost, for objects that are in one.
                    type: string
                required:
                - rabbitmq
                type: object
              tookOver:
                description: The take-over annotation has been used.
                type: boolean
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - fieldPath: .spec.name
          message: 'name is immutable: apply a new resource with the new value, then
            delete this one'
          rule: '(has(self.spec.name) ? self.spec.name : self.metadata.name) == (has(oldSelf.spec.name)
            ? oldSelf.spec.name : oldSelf.metadata.name)'
    served: true
    storage: true
    subresources:
      status: {}
---
# Source: warren/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
  name: queues.warren.dev
spec:
  group: warren.dev
  names:
    categories:
    - warren
    kind: Queue
    plural: queues
    shortNames:
    - wq
    singular: queue
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.type
      name: Type
      type: string
    - jsonPath: .status.deadLetters
      name: Dead letters
      type: integer
    - jsonPath: .spec.vhost
      name: Vhost
      priority: 1
      type: string
    - jsonPath: .status.policy
      name: Policy
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="AtRisk")].reason
      name: At risk
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: A RabbitMQ queue whose settings change in place, with a dead-letter
          queue by default.
        properties:
          apiVersion:
            description: The group and version of this resource.
            type: string
          kind:
            description: The kind of this resource.
            type: string
          metadata:
            properties:
              name:
                maxLength: 253
                type: string
            type: object
          spec:
            default:
              brokerRef:
                name: default
              deletionPolicy: Retain
              managePolicy: true
              overridePolicies: false
              type: quorum
            description: What this Queue should be.
            properties:
              arguments:
                description: x- arguments, used only at creation. Warren sets no default
                  for a setting given here.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              autoDelete:
                description: RabbitMQ deletes it with its messages when its last consumer
                  leaves, and Warren makes it again, empty. Classic only; false by
                  default. Set only at creation, and meant for adopting.
                type: boolean
              bindings:
                description: Exchanges that feed the queue.
                items:
                  properties:
                    arguments:
                      description: 'Binding arguments. For a headers exchange: x-match
                        and the headers. Values keep their types, so 1 is not "1".'
                      nullable: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    exchange:
                      description: The exchange to bind to, by its name on the broker.
                      maxLength: 1024
                      type: string
                      x-kubernetes-validations:
                      - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                          limit: shorten it'
                        rule: size(bytes(self)) <= 255
                      - message: 'must not be ''.'' or ''..'' or hold a line break,
                          which RabbitMQ''s API cannot address: choose another name'
                        rule: '!(self in [''.'', ''..'']) && !self.contains(''\n'')
                          && !self.contains(''\r'')'
                      - message: 'is reserved (warren.dlx*, warren.retry.*, warren.return.*,
                          warren.alternate.*, warren.unroutable.* are Warren''s own):
                          choose another name'
                        rule: '!self.startsWith(''warren.dlx'') && !self.startsWith(''warren.retry.'')
                          && !self.startsWith(''warren.return.'') && !self.startsWith(''warren.alternate.'')
                          && !self.startsWith(''warren.unroutable.'')'
                      - message: 'must name an exchange: the default exchange cannot
                          be declared or bound'
                        rule: self != ''
                    routingKeys:
                      default:
                      - ""
                      description: One binding is made for each key. A topic exchange
                        reads them as patterns.
                      items:
                        maxLength: 255
                        type: string
                        x-kubernetes-validations:
                        - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                            limit: shorten it'
                          rule: size(bytes(self)) <= 255
                      maxItems: 256
                      minItems: 1
                      type: array
                  required:
                  - exchange
                  type: object
                maxItems: 256
                type: array
              brokerRef:
                default:
                  name: default
                description: The Broker to use. Immutable.
                properties:
                  name:
                    default: default
                    description: The name of the Broker.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a Kubernetes name: use lower-case letters,
                        digits, ''-'' and ''.'''
                      rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                  namespace:
                    description: The Broker's namespace, by default this one. The
                      Broker must allow this namespace.
                    maxLength: 63
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a namespace: use lower-case letters, digits
                        and ''-'''
                      rule: self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                type: object
              consumerTimeout:
                description: How long a consumer may hold a message. Quorum only.
                  Applies to new consumers.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: must be a duration with units, largest first, such as 500ms,
                    2s, 1h30m or 7d
                  rule: (self != '' && self.matches('^(?:([0-9]{1,4})d)?(?:([0-9]{1,5}(?:[.][0-9]{1,3})?)h)?(?:([0-9]{1,7}(?:[.][0-9]{1,3})?)m)?(?:([0-9]{1,9}(?:[.][0-9]{1,3})?)s)?(?:([0-9]{1,12})ms)?$'))
                - message: 'must be at least 1s: no consumer could answer in time'
                  rule: '!(self != '''' && self.matches(''^(?:([0-9]{1,4})d)?(?:([0-9]{1,5}(?:[.][0-9]{1,3})?)h)?(?:([0-9]{1,7}(?:[.][0-9]{1,3})?)m)?(?:([0-9]{1,9}(?:[.][0-9]{1,3})?)s)?(?:([0-9]{1,12})ms)?$''))
                    || timestamp((self.contains(''d'') ? int(self.split(''d'')[0])
                    : 0) * 86400) + duration(''0s'' + self.substring(self.indexOf(''d'')
                    + 1)) >= timestamp(0) + duration(''1s'')'
              deadLetter:
                description: Where failed messages go; <name>.dlq by default. Streams
                  have none.
                nullable: true
                properties:
                  enabled:
                    description: False discards failed messages. True by default.
                    type: boolean
                  exchange:
                    description: Your own dead-letter exchange, instead of queue.
                      "" is the default exchange.
                    maxLength: 1024
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                        limit: shorten it'
                      rule: size(bytes(self)) <= 255
                    - message: 'must not be ''.'' or ''..'' or hold a line break,
                        which RabbitMQ''s API cannot address: choose another name'
                      rule: '!(self in [''.'', ''..'']) && !self.contains(''\n'')
                        && !self.contains(''\r'')'
                    - message: 'is reserved (warren.dlx*, warren.retry.*, warren.return.*,
                        warren.alternate.*, warren.unroutable.* are Warren''s own):
                        choose another name'
                      rule: '!self.startsWith(''warren.dlx'') && !self.startsWith(''warren.retry.'')
                        && !self.startsWith(''warren.return.'') && !self.startsWith(''warren.alternate.'')
                        && !self.startsWith(''warren.unroutable.'')'
                  queue:
                    description: The dead-letter queue; <name>.dlq by default. Several
                      Queues may share one. Changing the name leaves the old queue
                      as it is.
                    maxLength: 1024
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                        limit: shorten it'
                      rule: size(bytes(self)) <= 255
                    - message: 'must not be ''.'' or ''..'' or hold a line break,
                        which RabbitMQ''s API cannot address: choose another name'
                      rule: '!(self in [''.'', ''..'']) && !self.contains(''\n'')
                        && !self.contains(''\r'')'
                    - message: 'must not be empty: give a name'
                      rule: self != ''
                    - message: 'is reserved (amq.* by RabbitMQ; warren.dlx*, warren.retry.*,
                        warren.return.*, warren.alternate.*, warren.unroutable.* by
                        Warren): choose another name'
                      rule: '!self.startsWith(''amq.'') && !self.startsWith(''warren.dlx'')
                        && !self.startsWith(''warren.retry.'') && !self.startsWith(''warren.return.'')
                        && !self.startsWith(''warren.alternate.'') && !self.startsWith(''warren.unroutable.'')'
                  routingKey:
                    description: The routing key to use with exchange. By default
                      a message keeps its own.
                    maxLength: 255
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                        limit: shorten it'
                      rule: size(bytes(self)) <= 255
                  strategy:
                    description: at-least-once by default, except on classic queues
                      and with drop-head.
                    enum:
                    - at-least-once
                    - at-most-once
                    type: string
                type: object
                x-kubernetes-validations:
                - fieldPath: .exchange
                  message: give either queue or exchange, not both
                  rule: '!(has(self.queue) && has(self.exchange))'
                - fieldPath: .routingKey
                  message: 'routingKey needs exchange: add it, or remove routingKey'
                  rule: '!has(self.routingKey) || has(self.exchange)'
                - fieldPath: .enabled
                  message: 'enabled is false, so the other deadLetter fields have
                    no effect: remove them, or enable it'
                  rule: '!has(self.enabled) || self.enabled || !(has(self.queue) ||
                    has(self.exchange) || has(self.strategy))'
              deletionPolicy:
                default: Retain
                description: 'What deleting this resource does to the queue: Retain
                  keeps it, IfIdle deletes it if it is empty and unused, Delete deletes
                  it with its messages.'
                enum:
                - Retain
                - IfIdle
                - Delete
                type: string
              deliveryLimit:
                description: Redeliveries after the first attempt; -1 is unlimited.
                  Quorum only. 20 by default, or unlimited with no dead-letter route,
                  in a retry loop, for another's <name>.dlq and for a Shovel's source.
                maximum: 2147483647
                minimum: -1
                type: integer
              durable:
                description: False lets a restart delete it with its messages, and
                  is Unsupported where RabbitMQ does not permit that. Classic only;
                  true by default. Set only at creation, and meant for adopting.
                type: boolean
              extraPolicy:
                description: Other policy keys, passed to RabbitMQ as they are. A
                  key that has a field is refused.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              managePolicy:
                default: true
                description: False leaves the queue's settings to other policies,
                  and makes no dead-letter queue.
                type: boolean
              maxAge:
                description: How long a stream keeps messages, rounded up to seconds.
                  Streams only.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: must be a duration with units, largest first, such as 500ms,
                    2s, 1h30m or 7d
                  rule: (self != '' && self.matches('^(?:([0-9]{1,4})d)?(?:([0-9]{1,5}(?:[.][0-9]{1,3})?)h)?(?:([0-9]{1,7}(?:[.][0-9]{1,3})?)m)?(?:([0-9]{1,9}(?:[.][0-9]{1,3})?)s)?(?:([0-9]{1,12})ms)?$'))
                - message: 'must be at least 1s: RabbitMQ counts it in seconds'
                  rule: '!(self != '''' && self.matches(''^(?:([0-9]{1,4})d)?(?:([0-9]{1,5}(?:[.][0-9]{1,3})?)h)?(?:([0-9]{1,7}(?:[.][0-9]{1,3})?)m)?(?:([0-9]{1,9}(?:[.][0-9]{1,3})?)s)?(?:([0-9]{1,12})ms)?$''))
                    || timestamp((self.contains(''d'') ? int(self.split(''d'')[0])
                    : 0) * 86400) + duration(''0s'' + self.substring(self.indexOf(''d'')
                    + 1)) >= timestamp(0) + duration(''1s'')'
              maxBytes:
                description: The most bytes of message bodies that the queue holds,
                  such as 2Gi.
                maxLength: 32
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be a whole number that is not negative, or a quantity
                    such as 10k, 500M or 2Gi
                  rule: 'type(self) == int ? self >= 0 : self.matches(''^(?:([0-9]{1,18})|([0-9]{1,6}(?:[.][0-9]{1,3})?)(k|M|G|T|Ki|Mi|Gi|Ti))$'')'
              maxLength:
                description: The most ready messages that the queue holds. Not for
                  streams.
                maxLength: 32
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be a whole number that is not negative, or a quantity
                    such as 10k, 500M or 2Gi
                  rule: 'type(self) == int ? self >= 0 : self.matches(''^(?:([0-9]{1,18})|([0-9]{1,6}(?:[.][0-9]{1,3})?)(k|M|G|T|Ki|Mi|Gi|Ti))$'')'
              messageTTL:
                description: 'How long a message may wait. Not for streams. Also set
                  deadLetter.enabled: true keeps expired messages in the dead-letter
                  queue, and false discards them.'
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: must be a duration with units, largest first, such as 500ms,
                    2s, 1h30m or 7d
                  rule: (self != '' && self.matches('^(?:([0-9]{1,4})d)?(?:([0-9]{1,5}(?:[.][0-9]{1,3})?)h)?(?:([0-9]{1,7}(?:[.][0-9]{1,3})?)m)?(?:([0-9]{1,9}(?:[.][0-9]{1,3})?)s)?(?:([0-9]{1,12})ms)?$'))
              name:
                description: The name on the broker; metadata.name by default. Up
                  to 255 bytes with no line break, and not amq.*, '.', '..' or one
                  of Warren's own. Immutable.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                    limit: shorten it'
                  rule: size(bytes(self)) <= 255
                - message: 'must not be ''.'' or ''..'' or hold a line break, which
                    RabbitMQ''s API cannot address: choose another name'
                  rule: '!(self in [''.'', ''..'']) && !self.contains(''\n'') && !self.contains(''\r'')'
                - message: 'must not be empty: give a name'
                  rule: self != ''
                - message: 'is reserved (amq.* by RabbitMQ; warren.dlx*, warren.retry.*,
                    warren.return.*, warren.alternate.*, warren.unroutable.* by Warren):
                    choose another name'
                  rule: '!self.startsWith(''amq.'') && !self.startsWith(''warren.dlx'')
                    && !self.startsWith(''warren.retry.'') && !self.startsWith(''warren.return.'')
                    && !self.startsWith(''warren.alternate.'') && !self.startsWith(''warren.unroutable.'')'
              overflow:
                description: What a full queue does; reject-publish by default. reject-publish-dlx
                  is classic only. With drop-head, also set deadLetter.enabled.
                enum:
                - reject-publish
                - drop-head
                - reject-publish-dlx
                type: string
              overridePolicies:
                default: false
                description: Adopt an existing object even if keys of its current
                  policy will no longer apply.
                type: boolean
              retry:
                description: How long a failed message waits before its next attempt.
                  Not for streams.
                nullable: true
                properties:
                  delays:
                    description: The waits of a message that is rejected without requeueing,
                      such as [10s, 1m, 10m]. After the last it is a dead letter.
                    items:
                      maxLength: 64
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration with units, largest first, such
                          as 500ms, 2s, 1h30m or 7d
                        rule: (self != '' && self.matches('^(?:([0-9]{1,4})d)?(?:([0-9]{1,5}(?:[.][0-9]{1,3})?)h)?(?:([0-9]{1,7}(?:[.][0-9]{1,3})?)m)?(?:([0-9]{1,9}(?:[.][0-9]{1,3})?)s)?(?:([0-9]{1,12})ms)?$'))
                      - message: 'must be at least 1ms: a retry needs a wait'
                        rule: '!(self != '''' && self.matches(''^(?:([0-9]{1,4})d)?(?:([0-9]{1,5}(?:[.][0-9]{1,3})?)h)?(?:([0-9]{1,7}(?:[.][0-9]{1,3})?)m)?(?:([0-9]{1,9}(?:[.][0-9]{1,3})?)s)?(?:([0-9]{1,12})ms)?$''))
                          || timestamp((self.contains(''d'') ? int(self.split(''d'')[0])
                          : 0) * 86400) + duration(''0s'' + self.substring(self.indexOf(''d'')
                          + 1)) >= timestamp(0) + duration(''1ms'')'
                      - message: 'must be at most 3650d, which is RabbitMQ''s longest
                          TTL: shorten it'
                        rule: '!(self != '''' && self.matches(''^(?:([0-9]{1,4})d)?(?:([0-9]{1,5}(?:[.][0-9]{1,3})?)h)?(?:([0-9]{1,7}(?:[.][0-9]{1,3})?)m)?(?:([0-9]{1,9}(?:[.][0-9]{1,3})?)s)?(?:([0-9]{1,12})ms)?$''))
                          || timestamp((self.contains(''d'') ? int(self.split(''d'')[0])
                          : 0) * 86400) + duration(''0s'' + self.substring(self.indexOf(''d'')
                          + 1)) <= timestamp(0) + duration(''87600h'')'
                    maxItems: 10
                    minItems: 1
                    type: array
                  maxDelay:
                    description: The longest wait; minDelay by default.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration with units, largest first, such
                        as 500ms, 2s, 1h30m or 7d
                      rule: (self != '' && self.matches('^(?:([0-9]{1,4})d)?(?:([0-9]{1,5}(?:[.][0-9]{1,3})?)h)?(?:([0-9]{1,7}(?:[.][0-9]{1,3})?)m)?(?:([0-9]{1,9}(?:[.][0-9]{1,3})?)s)?(?:([0-9]{1,12})ms)?$'))
                  minDelay:
                    description: 'Instead of delays: the wait before a requeued message
                      is delivered again. Each further one is this much longer. Quorum
                      only, RabbitMQ 4.3.1 or newer.'
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration with units, largest first, such
                        as 500ms, 2s, 1h30m or 7d
                      rule: (self != '' && self.matches('^(?:([0-9]{1,4})d)?(?:([0-9]{1,5}(?:[.][0-9]{1,3})?)h)?(?:([0-9]{1,7}(?:[.][0-9]{1,3})?)m)?(?:([0-9]{1,9}(?:[.][0-9]{1,3})?)s)?(?:([0-9]{1,12})ms)?$'))
                    - message: 'must be at least 1ms: remove retry to redeliver at
                        once'
                      rule: '!(self != '''' && self.matches(''^(?:([0-9]{1,4})d)?(?:([0-9]{1,5}(?:[.][0-9]{1,3})?)h)?(?:([0-9]{1,7}(?:[.][0-9]{1,3})?)m)?(?:([0-9]{1,9}(?:[.][0-9]{1,3})?)s)?(?:([0-9]{1,12})ms)?$''))
                        || timestamp((self.contains(''d'') ? int(self.split(''d'')[0])
                        : 0) * 86400) + duration(''0s'' + self.substring(self.indexOf(''d'')
                        + 1)) >= timestamp(0) + duration(''1ms'')'
                  when:
                    default: all
                    description: 'Which redeliveries wait for minDelay: failed (after
                      a reject or a lost connection), returned (after a nack) or all.'
                    enum:
                    - all
                    - failed
                    - returned
                    type: string
                type: object
                x-kubernetes-validations:
                - fieldPath: .minDelay
                  message: give delays, such as [10s, 1m, 10m], or minDelay
                  rule: has(self.delays) || has(self.minDelay)
                - fieldPath: .delays
                  message: give either delays, or minDelay and maxDelay, not both
                  rule: '!has(self.delays) || !(has(self.minDelay) || has(self.maxDelay))'
                - fieldPath: .maxDelay
                  message: 'maxDelay is shorter than minDelay: raise it, or leave
                    it out'
                  rule: '!has(self.minDelay) || !has(self.maxDelay) || !(self.minDelay
                    != '''' && self.minDelay.matches(''^(?:([0-9]{1,4})d)?(?:([0-9]{1,5}(?:[.][0-9]{1,3})?)h)?(?:([0-9]{1,7}(?:[.][0-9]{1,3})?)m)?(?:([0-9]{1,9}(?:[.][0-9]{1,3})?)s)?(?:([0-9]{1,12})ms)?$''))
                    || !(self.maxDelay != '''' && self.maxDelay.matches(''^(?:([0-9]{1,4})d)?(?:([0-9]{1,5}(?:[.][0-9]{1,3})?)h)?(?:([0-9]{1,7}(?:[.][0-9]{1,3})?)m)?(?:([0-9]{1,9}(?:[.][0-9]{1,3})?)s)?(?:([0-9]{1,12})ms)?$''))
                    || timestamp((self.maxDelay.contains(''d'') ? int(self.maxDelay.split(''d'')[0])
                    : 0) * 86400) + duration(''0s'' + self.maxDelay.substring(self.maxDelay.indexOf(''d'')
                    + 1)) >= timestamp((self.minDelay.contains(''d'') ? int(self.minDelay.split(''d'')[0])
                    : 0) * 86400) + duration(''0s'' + self.minDelay.substring(self.minDelay.indexOf(''d'')
                    + 1))'
              type:
                default: quorum
                description: The queue type. RabbitMQ cannot change it later.
                enum:
                - quorum
                - classic
                - stream
                type: string
              vhost:
                description: The vhost; the Broker's defaultVhost by default. Immutable.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                    limit: shorten it'
                  rule: size(bytes(self)) <= 255
                - message: 'must not be ''.'' or ''..'' or hold a line break, which
                    RabbitMQ''s API cannot address: choose another name'
                  rule: '!(self in [''.'', ''..'']) && !self.contains(''\n'') && !self.contains(''\r'')'
                - message: 'must not be empty: give a name'
                  rule: self != ''
            type: object
            x-kubernetes-validations:
            - fieldPath: .brokerRef
              message: 'brokerRef is immutable: apply a new resource with the new
                value, then delete this one'
              rule: has(self.brokerRef) == has(oldSelf.brokerRef) && (!has(self.brokerRef)
                || self.brokerRef == oldSelf.brokerRef)
            - fieldPath: .vhost
              message: 'vhost is immutable: apply a new resource with the new value,
                then delete this one'
              rule: has(self.vhost) == has(oldSelf.vhost) && (!has(self.vhost) ||
                self.vhost == oldSelf.vhost)
            - fieldPath: .deliveryLimit
              message: 'only quorum queues have deliveryLimit: remove it, or change
                type'
              rule: '!has(self.deliveryLimit) || self.type in [''quorum'']'
            - fieldPath: .messageTTL
              message: 'only quorum and classic queues have messageTTL: remove it,
                or change type'
              rule: '!has(self.messageTTL) || self.type in [''quorum'', ''classic'']'
            - fieldPath: .maxLength
              message: 'only quorum and classic queues have maxLength: remove it,
                or change type'
              rule: '!has(self.maxLength) || self.type in [''quorum'', ''classic'']'
            - fieldPath: .consumerTimeout
              message: 'only quorum queues have consumerTimeout: remove it, or change
                type'
              rule: '!has(self.consumerTimeout) || self.type in [''quorum'']'
            - fieldPath: .maxAge
              message: 'only stream queues have maxAge: remove it, or change type'
              rule: '!has(self.maxAge) || self.type in [''stream'']'
            - fieldPath: .overflow
              message: 'only quorum and classic queues have overflow: remove it, or
                change type'
              rule: '!has(self.overflow) || self.type in [''quorum'', ''classic'']'
            - fieldPath: .retry
              message: 'only quorum queues have retry, and classic queues retry.delays:
                remove it, or change type'
              rule: '!has(self.retry) || self.type == ''quorum'' || (self.type ==
                ''classic'' && has(self.retry.delays))'
            - fieldPath: .retry.delays
              message: 'delays works through Warren''s dead-letter route: remove deadLetter.exchange
                and deadLetter.enabled, or remove delays'
              rule: '!has(self.retry) || !has(self.retry.delays) || !has(self.deadLetter)
                || (!has(self.deadLetter.exchange) && (!has(self.deadLetter.enabled)
                || self.deadLetter.enabled))'
            - fieldPath: .deadLetter
              message: 'a stream has no dead letters: remove deadLetter, or change
                type'
              rule: self.type != 'stream' || !has(self.deadLetter) || (has(self.deadLetter.enabled)
                && !self.deadLetter.enabled)
            - fieldPath: .durable
              message: 'only classic queues can be transient: remove durable, or change
                type'
              rule: self.type == 'classic' || !has(self.durable) || self.durable
            - fieldPath: .autoDelete
              message: 'only classic queues can be auto-delete: remove autoDelete,
                or change type'
              rule: self.type == 'classic' || !has(self.autoDelete) || !self.autoDelete
            - fieldPath: .overflow
              message: 'only classic queues have reject-publish-dlx: use reject-publish,
                or change type'
              rule: '!has(self.overflow) || self.overflow != ''reject-publish-dlx''
                || self.type == ''classic'''
            - fieldPath: .deadLetter
              message: 'messages that messageTTL or drop-head removes would fill the
                dead-letter queue: set deadLetter: {enabled: true} to keep them there,
                or {enabled: false} to discard them'
              rule: self.type == 'stream' || has(self.deadLetter) || !(has(self.messageTTL)
                || (has(self.overflow) && self.overflow == 'drop-head'))
            - fieldPath: .deadLetter.strategy
              message: 'at-least-once needs a quorum queue that does not drop-head:
                remove strategy, or change those'
              rule: '!has(self.deadLetter) || !has(self.deadLetter.strategy) || self.deadLetter.strategy
                != ''at-least-once'' || (self.type == ''quorum'' && !(has(self.overflow)
                && self.overflow == ''drop-head''))'
            - fieldPath: .managePolicy
              message: 'with managePolicy false Warren sets no policy: remove deliveryLimit,
                retry, deadLetter, messageTTL, maxLength, maxBytes, consumerTimeout,
                maxAge, overflow, extraPolicy, or set it to true'
              rule: self.managePolicy || !(has(self.deliveryLimit) || has(self.retry)
                || has(self.deadLetter) || has(self.messageTTL) || has(self.maxLength)
                || has(self.maxBytes) || has(self.consumerTimeout) || has(self.maxAge)
                || has(self.overflow) || has(self.extraPolicy))
          status:
            default:
              observedGeneration: -1
            description: What Warren last found.
            properties:
              bindings:
                description: The bindings that Warren manages for this resource. It
                  never removes any other.
                items:
                  properties:
                    arguments:
                      description: The binding's arguments.
                      nullable: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    exchange:
                      description: The source exchange.
                      type: string
                    routingKey:
                      description: The routing key.
                      type: string
                    toExchange:
                      description: The destination, if it is an exchange.
                      type: string
                    toQueue:
                      description: The destination, if it is a queue.
                      type: string
                  required:
                  - exchange
                  - routingKey
                  type: object
                type: array
              conditions:
                description: Ready, Reconciling and Stalled, as kstatus reads them,
                  and AtRisk if messages can be lost.
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause and the remedy.
                      type: string
                    observedGeneration:
                      description: The generation that this is about.
                      type: integer
                    reason:
                      description: The cause, as one word that scripts can rely on.
                      type: string
                    status:
                      description: Whether the condition holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: Ready, Reconciling, Stalled or AtRisk.
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              deadLetterExchange:
                description: The exchange of Warren's that leads to that queue.
                type: string
              deadLetterQueue:
                description: The queue that failed messages end in.
                type: string
              deadLetters:
                description: The messages in that queue at the last resync.
                type: integer
              hiddenPolicy:
                description: Another policy whose keys Warren's policy overrides.
                type: string
              observedGeneration:
                default: -1
                description: The generation that this status is about.
                type: integer
              owned:
                description: This resource created or adopted its object, so its deletionPolicy
                  applies.
                type: boolean
              ownership:
                description: What this resource made or adopted, and where. Its bindings
                  are in the same place.
                nullable: true
                properties:
                  objects:
                    description: What the resource's deletionPolicy applies to.
                    items:
                      properties:
                        kind:
                          description: What it is on the broker, such as queue or
                            user.
                          type: string
                        name:
                          description: Its name on the broker.
                          type: string
                        type:
                          description: The type of a queue or an exchange.
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                    type: array
                  rabbitmq:
                    description: A digest of the RabbitMQ cluster's id.
                    type: string
                  vhost:
                    description: The vhost, for objects that are in one.
                    type: string
                required:
                - rabbitmq
                type: object
              policy:
                description: The policy in effect.
                type: string
              tookOver:
                description: The take-over annotation has been used.
                type: boolean
            type: object
        type: object
        x-kubernetes-validations:
        - fieldPath: .spec.name
          message: 'name is immutable: apply a new resource with the new value, then
            delete this one'
          rule: '(has(self.spec.name) ? self.spec.name : self.metadata.name) == (has(oldSelf.spec.name)
            ? oldSelf.spec.name : oldSelf.metadata.name)'
        - fieldPath: .spec.name
          message: 'metadata.name, which is also the name on the broker, is reserved
            (amq.* by RabbitMQ; warren.dlx*, warren.retry.*, warren.return.*, warren.alternate.*,
            warren.unroutable.* by Warren): choose another name, or set spec.name'
          rule: has(self.spec.name) || (!self.metadata.name.startsWith('amq.') &&
            !self.metadata.name.startsWith('warren.dlx') && !self.metadata.name.startsWith('warren.retry.')
            && !self.metadata.name.startsWith('warren.return.') && !self.metadata.name.startsWith('warren.alternate.')
            && !self.metadata.name.startsWith('warren.unroutable.'))
        - fieldPath: .spec.deadLetter.queue
          message: 'a queue cannot be its own dead-letter queue: name another'
          rule: '!has(self.spec.deadLetter) || !has(self.spec.deadLetter.queue) ||
            self.spec.deadLetter.queue != (has(self.spec.name) ? self.spec.name :
            self.metadata.name)'
        - fieldPath: .spec.name
          message: '<name>.dlq would be over 255 bytes or start with amq.: change
            the name, or set deadLetter.queue'
          rule: '(size(bytes((has(self.spec.name) ? self.spec.name : self.metadata.name)))
            <= 251 && (has(self.spec.name) ? self.spec.name : self.metadata.name)
            != ''amq'') || !self.spec.managePolicy || self.spec.type == ''stream''
            || (has(self.spec.deadLetter) && (has(self.spec.deadLetter.queue) || has(self.spec.deadLetter.exchange)
            || (has(self.spec.deadLetter.enabled) && !self.spec.deadLetter.enabled)))'
    served: true
    storage: true
    subresources:
      status: {}
---
# Source: warren/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
  name: shovels.warren.dev
spec:
  group: warren.dev
  names:
    categories:
    - warren
    kind: Shovel
    plural: shovels
    shortNames:
    - wshovel
    singular: shovel
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.source.queue
      name: From queue
      type: string
    - jsonPath: .spec.destination.queue
      name: To queue
      type: string
    - jsonPath: .spec.vhost
      name: Vhost
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="AtRisk")].reason
      name: At risk
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: A RabbitMQ shovel, which moves messages within a vhost or between
          two brokers.
        properties:
          apiVersion:
            description: The group and version of this resource.
            type: string
          kind:
            description: The kind of this resource.
            type: string
          metadata:
            properties:
              name:
                maxLength: 253
                type: string
            type: object
          spec:
            description: What this Shovel should be.
            properties:
              ackMode:
                default: on-confirm
                description: When a message leaves its source. Only on-confirm loses
                  none if a connection fails.
                enum:
                - on-confirm
                - on-publish
                - no-ack
                type: string
              brokerRef:
                default:
                  name: default
                description: The Broker to use. Immutable.
                properties:
                  name:
                    default: default
                    description: The name of the Broker.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a Kubernetes name: use lower-case letters,
                        digits, ''-'' and ''.'''
                      rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                  namespace:
                    description: The Broker's namespace, by default this one. The
                      Broker must allow this namespace.
                    maxLength: 63
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a namespace: use lower-case letters, digits
                        and ''-'''
                      rule: self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                type: object
              deletionPolicy:
                default: Retain
                description: Whether deleting this resource stops the link. With Retain
                  it goes on moving messages.
                enum:
                - Retain
                - Delete
                type: string
              destination:
                description: Where they are published. With only a uriSecretRef, each
                  message keeps its exchange and key.
                properties:
                  exchange:
                    description: An exchange, instead of queue.
                    maxLength: 1024
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                        limit: shorten it'
                      rule: size(bytes(self)) <= 255
                    - message: 'must not be ''.'' or ''..'' or hold a line break,
                        which RabbitMQ''s API cannot address: choose another name'
                      rule: '!(self in [''.'', ''..'']) && !self.contains(''\n'')
                        && !self.contains(''\r'')'
                    - message: 'is reserved (warren.dlx*, warren.retry.*, warren.return.*,
                        warren.alternate.*, warren.unroutable.* are Warren''s own):
                        choose another name'
                      rule: '!self.startsWith(''warren.dlx'') && !self.startsWith(''warren.retry.'')
                        && !self.startsWith(''warren.return.'') && !self.startsWith(''warren.alternate.'')
                        && !self.startsWith(''warren.unroutable.'')'
                  queue:
                    description: A queue, by its name on the broker.
                    maxLength: 1024
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                        limit: shorten it'
                      rule: size(bytes(self)) <= 255
                    - message: 'must not be ''.'' or ''..'' or hold a line break,
                        which RabbitMQ''s API cannot address: choose another name'
                      rule: '!(self in [''.'', ''..'']) && !self.contains(''\n'')
                        && !self.contains(''\r'')'
                    - message: 'must not be empty: give a name'
                      rule: self != ''
                  routingKey:
                    description: 'With exchange: the key to bind with at the source,
                      or to publish with at the destination, which by default uses
                      each message''s own.'
                    maxLength: 255
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                        limit: shorten it'
                      rule: size(bytes(self)) <= 255
                  uriSecretRef:
                    description: A Secret with the URI of this end. By default it
                      is in this resource's own vhost.
                    nullable: true
                    properties:
                      key:
                        default: uri
                        description: The Secret's key that holds the AMQP URI, or
                          several with one on each line.
                        type: string
                      name:
                        description: The name of the Secret, in this resource's namespace.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: 'must be a Kubernetes name: use lower-case letters,
                            digits, ''-'' and ''.'''
                          rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                    required:
                    - name
                    type: object
                type: object
                x-kubernetes-validations:
                - fieldPath: .exchange
                  message: give either queue or exchange, not both
                  rule: '!(has(self.queue) && has(self.exchange))'
                - message: give queue or exchange
                  rule: (has(self.queue) || has(self.exchange) || has(self.uriSecretRef))
                - fieldPath: .routingKey
                  message: 'routingKey needs exchange: add it, or remove routingKey'
                  rule: '!has(self.routingKey) || has(self.exchange)'
              extra:
                description: RabbitMQ's other keys, passed on as they are. URIs and
                  keys that have a field are refused.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              name:
                description: The name on the broker; metadata.name by default. Immutable.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                    limit: shorten it'
                  rule: size(bytes(self)) <= 255
                - message: 'must not be ''.'' or ''..'' or hold a line break, which
                    RabbitMQ''s API cannot address: choose another name'
                  rule: '!(self in [''.'', ''..'']) && !self.contains(''\n'') && !self.contains(''\r'')'
                - message: 'must not be empty: give a name'
                  rule: self != ''
              prefetch:
                description: The most messages in transit; RabbitMQ's default is 1000.
                maximum: 65535
                minimum: 0
                type: integer
              reconnectDelay:
                description: The wait before connecting again, rounded up to seconds.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: must be a duration with units, largest first, such as 500ms,
                    2s, 1h30m or 7d
                  rule: (self != '' && self.matches('^(?:([0-9]{1,4})d)?(?:([0-9]{1,5}(?:[.][0-9]{1,3})?)h)?(?:([0-9]{1,7}(?:[.][0-9]{1,3})?)m)?(?:([0-9]{1,9}(?:[.][0-9]{1,3})?)s)?(?:([0-9]{1,12})ms)?$'))
                - message: 'must be at least 1s: RabbitMQ counts it in seconds'
                  rule: '!(self != '''' && self.matches(''^(?:([0-9]{1,4})d)?(?:([0-9]{1,5}(?:[.][0-9]{1,3})?)h)?(?:([0-9]{1,7}(?:[.][0-9]{1,3})?)m)?(?:([0-9]{1,9}(?:[.][0-9]{1,3})?)s)?(?:([0-9]{1,12})ms)?$''))
                    || timestamp((self.contains(''d'') ? int(self.split(''d'')[0])
                    : 0) * 86400) + duration(''0s'' + self.substring(self.indexOf(''d'')
                    + 1)) >= timestamp(0) + duration(''1s'')'
              source:
                description: Where messages are taken from.
                properties:
                  exchange:
                    description: An exchange, instead of queue.
                    maxLength: 1024
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                        limit: shorten it'
                      rule: size(bytes(self)) <= 255
                    - message: 'must not be ''.'' or ''..'' or hold a line break,
                        which RabbitMQ''s API cannot address: choose another name'
                      rule: '!(self in [''.'', ''..'']) && !self.contains(''\n'')
                        && !self.contains(''\r'')'
                    - message: 'is reserved (warren.dlx*, warren.retry.*, warren.return.*,
                        warren.alternate.*, warren.unroutable.* are Warren''s own):
                        choose another name'
                      rule: '!self.startsWith(''warren.dlx'') && !self.startsWith(''warren.retry.'')
                        && !self.startsWith(''warren.return.'') && !self.startsWith(''warren.alternate.'')
                        && !self.startsWith(''warren.unroutable.'')'
                  queue:
                    description: A queue, by its name on the broker.
                    maxLength: 1024
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                        limit: shorten it'
                      rule: size(bytes(self)) <= 255
                    - message: 'must not be ''.'' or ''..'' or hold a line break,
                        which RabbitMQ''s API cannot address: choose another name'
                      rule: '!(self in [''.'', ''..'']) && !self.contains(''\n'')
                        && !self.contains(''\r'')'
                    - message: 'must not be empty: give a name'
                      rule: self != ''
                  routingKey:
                    description: 'With exchange: the key to bind with at the source,
                      or to publish with at the destination, which by default uses
                      each message''s own.'
                    maxLength: 255
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                        limit: shorten it'
                      rule: size(bytes(self)) <= 255
                  uriSecretRef:
                    description: A Secret with the URI of this end. By default it
                      is in this resource's own vhost.
                    nullable: true
                    properties:
                      key:
                        default: uri
                        description: The Secret's key that holds the AMQP URI, or
                          several with one on each line.
                        type: string
                      name:
                        description: The name of the Secret, in this resource's namespace.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: 'must be a Kubernetes name: use lower-case letters,
                            digits, ''-'' and ''.'''
                          rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                    required:
                    - name
                    type: object
                type: object
                x-kubernetes-validations:
                - fieldPath: .exchange
                  message: give either queue or exchange, not both
                  rule: '!(has(self.queue) && has(self.exchange))'
                - message: give queue or exchange
                  rule: (has(self.queue) || has(self.exchange) || has(self.uriSecretRef))
                - fieldPath: .routingKey
                  message: 'routingKey needs exchange: add it, or remove routingKey'
                  rule: '!has(self.routingKey) || has(self.exchange)'
              vhost:
                description: The vhost; the Broker's defaultVhost by default. Immutable.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                    limit: shorten it'
                  rule: size(bytes(self)) <= 255
                - message: 'must not be ''.'' or ''..'' or hold a line break, which
                    RabbitMQ''s API cannot address: choose another name'
                  rule: '!(self in [''.'', ''..'']) && !self.contains(''\n'') && !self.contains(''\r'')'
                - message: 'must not be empty: give a name'
                  rule: self != ''
            required:
            - source
            - destination
            type: object
            x-kubernetes-validations:
            - fieldPath: .brokerRef
              message: 'brokerRef is immutable: apply a new resource with the new
                value, then delete this one'
              rule: has(self.brokerRef) == has(oldSelf.brokerRef) && (!has(self.brokerRef)
                || self.brokerRef == oldSelf.brokerRef)
            - fieldPath: .vhost
              message: 'vhost is immutable: apply a new resource with the new value,
                then delete this one'
              rule: has(self.vhost) == has(oldSelf.vhost) && (!has(self.vhost) ||
                self.vhost == oldSelf.vhost)
            - fieldPath: .source
              message: give queue or exchange
              rule: (has(self.source.queue) || has(self.source.exchange)) || has(self.extra)
            - fieldPath: .source.exchange
              message: 'the default exchange cannot be bound: name a queue instead'
              rule: '!has(self.source.exchange) || self.source.exchange != '''''
            - fieldPath: .destination.queue
              message: 'is also the source, so messages would go round for ever: name
                another queue, or give a uriSecretRef'
              rule: (has(self.source.uriSecretRef) || has(self.destination.uriSecretRef))
                || !has(self.source.queue) || !has(self.destination.queue) || self.source.queue
                != self.destination.queue
          status:
            default:
              observedGeneration: -1
            description: What Warren last found.
            properties:
              bindings:
                description: The bindings that Warren manages for this resource. It
                  never removes any other.
                items:
                  properties:
                    arguments:
                      description: The binding's arguments.
                      nullable: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    exchange:
                      description: The source exchange.
                      type: string
                    routingKey:
                      description: The routing key.
                      type: string
                    toExchange:
                      description: The destination, if it is an exchange.
                      type: string
                    toQueue:
                      description: The destination, if it is a queue.
                      type: string
                  required:
                  - exchange
                  - routingKey
                  type: object
                type: array
              conditions:
                description: Ready, Reconciling and Stalled, as kstatus reads them,
                  and AtRisk if messages can be lost.
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause and the remedy.
                      type: string
                    observedGeneration:
                      description: The generation that this is about.
                      type: integer
                    reason:
                      description: The cause, as one word that scripts can rely on.
                      type: string
                    status:
                      description: Whether the condition holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: Ready, Reconciling, Stalled or AtRisk.
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                default: -1
                description: The generation that this status is about.
                type: integer
              owned:
                description: This resource created or adopted its object, so its deletionPolicy
                  applies.
                type: boolean
              ownership:
                description: What this resource made or adopted, and where. Its bindings
                  are in the same place.
                nullable: true
                properties:
                  objects:
                    description: What the resource's deletionPolicy applies to.
                    items:
                      properties:
                        kind:
                          description: What it is on the broker, such as queue or
                            user.
                          type: string
                        name:
                          description: Its name on the broker.
                          type: string
                        type:
                          description: The type of a queue or an exchange.
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                    type: array
                  rabbitmq:
                    description: A digest of the RabbitMQ cluster's id.
                    type: string
                  vhost:
                    description: The vhost, for objects that are in one.
                    type: string
                required:
                - rabbitmq
                type: object
              tookOver:
                description: The take-over annotation has been used.
                type: boolean
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - fieldPath: .spec.name
          message: 'name is immutable: apply a new resource with the new value, then
            delete this one'
          rule: '(has(self.spec.name) ? self.spec.name : self.metadata.name) == (has(oldSelf.spec.name)
            ? oldSelf.spec.name : oldSelf.metadata.name)'
    served: true
    storage: true
    subresources:
      status: {}
---
# Source: warren/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
  name: superstreams.warren.dev
spec:
  group: warren.dev
  names:
    categories:
    - warren
    kind: SuperStream
    plural: superstreams
    shortNames:
    - wsuperstream
    singular: superstream
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.maxAge
      name: Max age
      type: string
    - jsonPath: .spec.vhost
      name: Vhost
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: A RabbitMQ stream in several partitions.
        properties:
          apiVersion:
            description: The group and version of this resource.
            type: string
          kind:
            description: The kind of this resource.
            type: string
          metadata:
            properties:
              name:
                maxLength: 253
                type: string
            type: object
          spec:
            description: What this SuperStream should be.
            properties:
              brokerRef:
                default:
                  name: default
                description: The Broker to use. Immutable.
                properties:
                  name:
                    default: default
                    description: The name of the Broker.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a Kubernetes name: use lower-case letters,
                        digits, ''-'' and ''.'''
                      rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                  namespace:
                    description: The Broker's namespace, by default this one. The
                      Broker must allow this namespace.
                    maxLength: 63
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a namespace: use lower-case letters, digits
                        and ''-'''
                      rule: self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                type: object
              deletionPolicy:
                default: Retain
                description: Whether deleting this resource deletes the exchange,
                  and the streams with their messages.
                enum:
                - Retain
                - Delete
                type: string
              maxAge:
                description: How long each stream keeps messages.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: must be a duration with units, largest first, such as 500ms,
                    2s, 1h30m or 7d
                  rule: (self != '' && self.matches('^(?:([0-9]{1,4})d)?(?:([0-9]{1,5}(?:[.][0-9]{1,3})?)h)?(?:([0-9]{1,7}(?:[.][0-9]{1,3})?)m)?(?:([0-9]{1,9}(?:[.][0-9]{1,3})?)s)?(?:([0-9]{1,12})ms)?$'))
                - message: 'must be at least 1s: RabbitMQ counts it in seconds'
                  rule: '!(self != '''' && self.matches(''^(?:([0-9]{1,4})d)?(?:([0-9]{1,5}(?:[.][0-9]{1,3})?)h)?(?:([0-9]{1,7}(?:[.][0-9]{1,3})?)m)?(?:([0-9]{1,9}(?:[.][0-9]{1,3})?)s)?(?:([0-9]{1,12})ms)?$''))
                    || timestamp((self.contains(''d'') ? int(self.split(''d'')[0])
                    : 0) * 86400) + duration(''0s'' + self.substring(self.indexOf(''d'')
                    + 1)) >= timestamp(0) + duration(''1s'')'
              maxBytes:
                description: The most bytes that each stream keeps.
                maxLength: 32
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be a whole number that is not negative, or a quantity
                    such as 10k, 500M or 2Gi
                  rule: 'type(self) == int ? self >= 0 : self.matches(''^(?:([0-9]{1,18})|([0-9]{1,6}(?:[.][0-9]{1,3})?)(k|M|G|T|Ki|Mi|Gi|Ti))$'')'
              name:
                description: The name on the broker; metadata.name by default. Immutable.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                    limit: shorten it'
                  rule: size(bytes(self)) <= 255
                - message: 'must not be ''.'' or ''..'' or hold a line break, which
                    RabbitMQ''s API cannot address: choose another name'
                  rule: '!(self in [''.'', ''..'']) && !self.contains(''\n'') && !self.contains(''\r'')'
                - message: 'is reserved (warren.dlx*, warren.retry.*, warren.return.*,
                    warren.alternate.*, warren.unroutable.* are Warren''s own): choose
                    another name'
                  rule: '!self.startsWith(''warren.dlx'') && !self.startsWith(''warren.retry.'')
                    && !self.startsWith(''warren.return.'') && !self.startsWith(''warren.alternate.'')
                    && !self.startsWith(''warren.unroutable.'')'
                - message: 'must name an exchange: the default exchange cannot be
                    declared or bound'
                  rule: self != ''
              overridePolicies:
                default: false
                description: Adopt an existing object even if keys of its current
                  policy will no longer apply.
                type: boolean
              partitions:
                description: How many streams, named <name>-0 and so on; 3 by default.
                  May only grow.
                maximum: 256
                minimum: 1
                type: integer
              routingKeys:
                description: One stream <name>-<key> for each, instead of partitions.
                  Keys may only be added at the end.
                items:
                  maxLength: 1024
                  type: string
                  x-kubernetes-validations:
                  - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                      limit: shorten it'
                    rule: size(bytes(self)) <= 255
                  - message: 'must not be ''.'' or ''..'' or hold a line break, which
                      RabbitMQ''s API cannot address: choose another name'
                    rule: '!(self in [''.'', ''..'']) && !self.contains(''\n'') &&
                      !self.contains(''\r'')'
                  - message: 'must not be empty: give a name'
                    rule: self != ''
                maxItems: 256
                minItems: 1
                type: array
              vhost:
                description: The vhost; the Broker's defaultVhost by default. Immutable.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                    limit: shorten it'
                  rule: size(bytes(self)) <= 255
                - message: 'must not be ''.'' or ''..'' or hold a line break, which
                    RabbitMQ''s API cannot address: choose another name'
                  rule: '!(self in [''.'', ''..'']) && !self.contains(''\n'') && !self.contains(''\r'')'
                - message: 'must not be empty: give a name'
                  rule: self != ''
            type: object
            x-kubernetes-validations:
            - fieldPath: .brokerRef
              message: 'brokerRef is immutable: apply a new resource with the new
                value, then delete this one'
              rule: has(self.brokerRef) == has(oldSelf.brokerRef) && (!has(self.brokerRef)
                || self.brokerRef == oldSelf.brokerRef)
            - fieldPath: .vhost
              message: 'vhost is immutable: apply a new resource with the new value,
                then delete this one'
              rule: has(self.vhost) == has(oldSelf.vhost) && (!has(self.vhost) ||
                self.vhost == oldSelf.vhost)
            - fieldPath: .routingKeys
              message: give either partitions or routingKeys, not both
              rule: '!(has(self.partitions) && has(self.routingKeys))'
            - fieldPath: .partitions
              message: 'partitions may only grow, or the last streams would be left
                with unread messages: use a new name'
              rule: '(has(self.partitions) ? self.partitions : 3) >= (has(oldSelf.partitions)
                ? oldSelf.partitions : 3)'
            - fieldPath: .routingKeys
              message: 'routingKeys may only be added at the end, since clients rely
                on their order: keep the others as they were'
              rule: has(self.routingKeys) == has(oldSelf.routingKeys) && (!has(self.routingKeys)
                || (self.routingKeys.join('\n') + '\n').startsWith((oldSelf.routingKeys.join('\n')
                + '\n')))
          status:
            default:
              observedGeneration: -1
            description: What Warren last found.
            properties:
              bindings:
                description: The bindings that Warren manages for this resource. It
                  never removes any other.
                items:
                  properties:
                    arguments:
                      description: The binding's arguments.
                      nullable: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    exchange:
                      description: The source exchange.
                      type: string
                    routingKey:
                      description: The routing key.
                      type: string
                    toExchange:
                      description: The destination, if it is an exchange.
                      type: string
                    toQueue:
                      description: The destination, if it is a queue.
                      type: string
                  required:
                  - exchange
                  - routingKey
                  type: object
                type: array
              conditions:
                description: Ready, Reconciling and Stalled, as kstatus reads them,
                  and AtRisk if messages can be lost.
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause and the remedy.
                      type: string
                    observedGeneration:
                      description: The generation that this is about.
                      type: integer
                    reason:
                      description: The cause, as one word that scripts can rely on.
                      type: string
                    status:
                      description: Whether the condition holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: Ready, Reconciling, Stalled or AtRisk.
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              hiddenPolicy:
                description: Another policy whose keys Warren's policy overrides.
                type: string
              observedGeneration:
                default: -1
                description: The generation that this status is about.
                type: integer
              owned:
                description: This resource created or adopted its object, so its deletionPolicy
                  applies.
                type: boolean
              ownership:
                description: What this resource made or adopted, and where. Its bindings
                  are in the same place.
                nullable: true
                properties:
                  objects:
                    description: What the resource's deletionPolicy applies to.
                    items:
                      properties:
                        kind:
                          description: What it is on the broker, such as queue or
                            user.
                          type: string
                        name:
                          description: Its name on the broker.
                          type: string
                        type:
                          description: The type of a queue or an exchange.
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                    type: array
                  rabbitmq:
                    description: A digest of the RabbitMQ cluster's id.
                    type: string
                  vhost:
                    description: The vhost, for objects that are in one.
                    type: string
                required:
                - rabbitmq
                type: object
              policy:
                description: The policy in effect.
                type: string
              tookOver:
                description: The take-over annotation has been used.
                type: boolean
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - fieldPath: .spec.name
          message: 'name is immutable: apply a new resource with the new value, then
            delete this one'
          rule: '(has(self.spec.name) ? self.spec.name : self.metadata.name) == (has(oldSelf.spec.name)
            ? oldSelf.spec.name : oldSelf.metadata.name)'
        - fieldPath: .spec.name
          message: 'metadata.name, which is also the name on the broker, is reserved
            (warren.dlx*, warren.retry.*, warren.return.*, warren.alternate.*, warren.unroutable.*
            are Warren''s own): choose another name, or set spec.name'
          rule: has(self.spec.name) || (!self.metadata.name.startsWith('warren.dlx')
            && !self.metadata.name.startsWith('warren.retry.') && !self.metadata.name.startsWith('warren.return.')
            && !self.metadata.name.startsWith('warren.alternate.') && !self.metadata.name.startsWith('warren.unroutable.'))
    served: true
    storage: true
    subresources:
      status: {}
---
# Source: warren/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
  name: users.warren.dev
spec:
  group: warren.dev
  names:
    categories:
    - warren
    kind: User
    plural: users
    shortNames:
    - wuser
    singular: user
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.username
      name: Username
      type: string
    - jsonPath: .status.secretName
      name: Secret
      type: string
    - jsonPath: .spec.vhost
      name: Vhost
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: A RabbitMQ user with just the permissions declared, and a Secret
          to log in with.
        properties:
          apiVersion:
            description: The group and version of this resource.
            type: string
          kind:
            description: The kind of this resource.
            type: string
          metadata:
            properties:
              name:
                maxLength: 253
                type: string
            type: object
          spec:
            default:
              adopt: false
              brokerRef:
                name: default
              declare: false
              deletionPolicy: Delete
            description: What this User should be.
            properties:
              adopt:
                default: false
                description: Take over a user that exists. Only in the Broker's namespace,
                  and needs passwordSecretRef, passwordHashSecretRef or passwordless.
                type: boolean
              brokerRef:
                default:
                  name: default
                description: The Broker to use. Immutable.
                properties:
                  name:
                    default: default
                    description: The name of the Broker.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a Kubernetes name: use lower-case letters,
                        digits, ''-'' and ''.'''
                      rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                  namespace:
                    description: The Broker's namespace, by default this one. The
                      Broker must allow this namespace.
                    maxLength: 63
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a namespace: use lower-case letters, digits
                        and ''-'''
                      rule: self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                type: object
              consume:
                description: Queues that it may consume.
                items:
                  maxLength: 1024
                  type: string
                  x-kubernetes-validations:
                  - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                      limit: shorten it'
                    rule: size(bytes(self)) <= 255
                  - message: 'must not be ''.'' or ''..'' or hold a line break, which
                      RabbitMQ''s API cannot address: choose another name'
                    rule: '!(self in [''.'', ''..'']) && !self.contains(''\n'') &&
                      !self.contains(''\r'')'
                  - message: 'must not be empty: give a name'
                    rule: self != ''
                  - message: 'is reserved (warren.dlx*, warren.retry.*, warren.return.*,
                      warren.alternate.*, warren.unroutable.* are Warren''s own):
                      choose another name'
                    rule: '!self.startsWith(''warren.dlx'') && !self.startsWith(''warren.retry.'')
                      && !self.startsWith(''warren.return.'') && !self.startsWith(''warren.alternate.'')
                      && !self.startsWith(''warren.unroutable.'')'
                maxItems: 256
                type: array
              declare:
                default: false
                description: It may also declare and bind those queues and exchanges,
                  and so delete them.
                type: boolean
              deletionPolicy:
                default: Delete
                description: Whether deleting this resource deletes the user and its
                  Secret.
                enum:
                - Retain
                - Delete
                type: string
              limits:
                description: Limits on its connections and channels.
                nullable: true
                properties:
                  maxChannels:
                    description: The most channels in all; -1 is unlimited. Unchanged
                      if omitted.
                    maximum: 2147483647
                    minimum: -1
                    type: integer
                  maxConnections:
                    description: The most connections; -1 is unlimited. Unchanged
                      if omitted.
                    maximum: 2147483647
                    minimum: -1
                    type: integer
                type: object
              name:
                description: The name on the broker; <namespace>.<name> by default.
                  Immutable. It cannot end in ~warren.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                    limit: shorten it'
                  rule: size(bytes(self)) <= 255
                - message: 'must not be ''.'' or ''..'' or hold a line break, which
                    RabbitMQ''s API cannot address: choose another name'
                  rule: '!(self in [''.'', ''..'']) && !self.contains(''\n'') && !self.contains(''\r'')'
                - message: 'must not be empty: give a name'
                  rule: self != ''
              otherVhosts:
                description: Its rights in further vhosts. The Secret still names
                  the User's own vhost.
                items:
                  properties:
                    consume:
                      description: Queues that it may consume.
                      items:
                        maxLength: 1024
                        type: string
                        x-kubernetes-validations:
                        - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                            limit: shorten it'
                          rule: size(bytes(self)) <= 255
                        - message: 'must not be ''.'' or ''..'' or hold a line break,
                            which RabbitMQ''s API cannot address: choose another name'
                          rule: '!(self in [''.'', ''..'']) && !self.contains(''\n'')
                            && !self.contains(''\r'')'
                        - message: 'must not be empty: give a name'
                          rule: self != ''
                        - message: 'is reserved (warren.dlx*, warren.retry.*, warren.return.*,
                            warren.alternate.*, warren.unroutable.* are Warren''s
                            own): choose another name'
                          rule: '!self.startsWith(''warren.dlx'') && !self.startsWith(''warren.retry.'')
                            && !self.startsWith(''warren.return.'') && !self.startsWith(''warren.alternate.'')
                            && !self.startsWith(''warren.unroutable.'')'
                      maxItems: 256
                      type: array
                    declare:
                      description: It may also declare and bind those queues and exchanges,
                        and so delete them.
                      type: boolean
                    permissions:
                      description: Patterns to grant besides consume and publish.
                      nullable: true
                      properties:
                        configure:
                          description: A pattern of names that it may declare and
                            delete.
                          maxLength: 1024
                          type: string
                        read:
                          description: A pattern of names that it may consume or bind
                            from.
                          maxLength: 1024
                          type: string
                        write:
                          description: A pattern of names that it may publish or bind
                            to.
                          maxLength: 1024
                          type: string
                      type: object
                    publish:
                      description: Exchanges that it may publish to. "" is the default
                        exchange, which reaches every queue.
                      items:
                        maxLength: 1024
                        type: string
                        x-kubernetes-validations:
                        - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                            limit: shorten it'
                          rule: size(bytes(self)) <= 255
                        - message: 'must not be ''.'' or ''..'' or hold a line break,
                            which RabbitMQ''s API cannot address: choose another name'
                          rule: '!(self in [''.'', ''..'']) && !self.contains(''\n'')
                            && !self.contains(''\r'')'
                        - message: 'is reserved (warren.dlx*, warren.retry.*, warren.return.*,
                            warren.alternate.*, warren.unroutable.* are Warren''s
                            own): choose another name'
                          rule: '!self.startsWith(''warren.dlx'') && !self.startsWith(''warren.retry.'')
                            && !self.startsWith(''warren.return.'') && !self.startsWith(''warren.alternate.'')
                            && !self.startsWith(''warren.unroutable.'')'
                      maxItems: 256
                      type: array
                    subscribe:
                      description: Exchanges that it may bind its queues to, without
                        publishing to them.
                      items:
                        maxLength: 1024
                        type: string
                        x-kubernetes-validations:
                        - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                            limit: shorten it'
                          rule: size(bytes(self)) <= 255
                        - message: 'must not be ''.'' or ''..'' or hold a line break,
                            which RabbitMQ''s API cannot address: choose another name'
                          rule: '!(self in [''.'', ''..'']) && !self.contains(''\n'')
                            && !self.contains(''\r'')'
                        - message: 'is reserved (warren.dlx*, warren.retry.*, warren.return.*,
                            warren.alternate.*, warren.unroutable.* are Warren''s
                            own): choose another name'
                          rule: '!self.startsWith(''warren.dlx'') && !self.startsWith(''warren.retry.'')
                            && !self.startsWith(''warren.return.'') && !self.startsWith(''warren.alternate.'')
                            && !self.startsWith(''warren.unroutable.'')'
                        - message: 'must name an exchange: the default exchange cannot
                            be declared or bound'
                          rule: self != ''
                      maxItems: 256
                      type: array
                    topicPermissions:
                      description: Restricts routing keys on topic exchanges.
                      items:
                        properties:
                          exchange:
                            description: A topic exchange.
                            maxLength: 1024
                            type: string
                            x-kubernetes-validations:
                            - message: 'must be at most 255 bytes in UTF-8, which
                                is RabbitMQ''s limit: shorten it'
                              rule: size(bytes(self)) <= 255
                            - message: 'must not be ''.'' or ''..'' or hold a line
                                break, which RabbitMQ''s API cannot address: choose
                                another name'
                              rule: '!(self in [''.'', ''..'']) && !self.contains(''\n'')
                                && !self.contains(''\r'')'
                            - message: 'is reserved (warren.dlx*, warren.retry.*,
                                warren.return.*, warren.alternate.*, warren.unroutable.*
                                are Warren''s own): choose another name'
                              rule: '!self.startsWith(''warren.dlx'') && !self.startsWith(''warren.retry.'')
                                && !self.startsWith(''warren.return.'') && !self.startsWith(''warren.alternate.'')
                                && !self.startsWith(''warren.unroutable.'')'
                            - message: 'must name an exchange: the default exchange
                                cannot be declared or bound'
                              rule: self != ''
                          read:
                            description: A pattern of routing keys that it may bind
                              with; none by default.
                            maxLength: 1024
                            type: string
                          write:
                            description: A pattern of routing keys that it may publish
                              with; none by default.
                            maxLength: 1024
                            type: string
                        required:
                        - exchange
                        type: object
                      maxItems: 32
                      type: array
                    vhost:
                      description: The vhost. The Broker must allow this namespace
                        to use it.
                      maxLength: 1024
                      type: string
                      x-kubernetes-validations:
                      - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                          limit: shorten it'
                        rule: size(bytes(self)) <= 255
                      - message: 'must not be ''.'' or ''..'' or hold a line break,
                          which RabbitMQ''s API cannot address: choose another name'
                        rule: '!(self in [''.'', ''..'']) && !self.contains(''\n'')
                          && !self.contains(''\r'')'
                      - message: 'must not be empty: give a name'
                        rule: self != ''
                  required:
                  - vhost
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .topicPermissions
                    message: 'an exchange is listed twice: join its patterns with
                      |'
                    rule: '!has(self.topicPermissions) || self.topicPermissions.all(a,
                      self.topicPermissions.exists_one(b, a.exchange == b.exchange))'
                maxItems: 16
                type: array
              passwordHashSecretRef:
                description: 'Instead: a Secret with the salted hash, as rabbitmqctl
                  hash_password prints it. Its length tells SHA-256, SHA-512 and MD5
                  apart. Warren''s Secret then has no password, and no login in its
                  uri.'
                nullable: true
                properties:
                  key:
                    default: passwordHash
                    description: The Secret's key that holds the hash, as RabbitMQ
                      exports it.
                    type: string
                  name:
                    description: The name of the Secret, in this resource's namespace.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a Kubernetes name: use lower-case letters,
                        digits, ''-'' and ''.'''
                      rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                required:
                - name
                type: object
              passwordSecretRef:
                description: A Secret with the password. By default Warren generates
                  one, and then keeps it.
                nullable: true
                properties:
                  key:
                    default: password
                    description: The Secret's key that holds the password.
                    type: string
                  name:
                    description: The name of the Secret, in this resource's namespace.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a Kubernetes name: use lower-case letters,
                        digits, ''-'' and ''.'''
                      rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                required:
                - name
                type: object
              passwordless:
                description: 'Instead: no password, for logins by certificate or the
                  like.'
                type: boolean
              permissions:
                description: Patterns to grant besides consume and publish.
                nullable: true
                properties:
                  configure:
                    description: A pattern of names that it may declare and delete.
                    maxLength: 1024
                    type: string
                  read:
                    description: A pattern of names that it may consume or bind from.
                    maxLength: 1024
                    type: string
                  write:
                    description: A pattern of names that it may publish or bind to.
                    maxLength: 1024
                    type: string
                type: object
              publish:
                description: Exchanges that it may publish to. "" is the default exchange,
                  which reaches every queue.
                items:
                  maxLength: 1024
                  type: string
                  x-kubernetes-validations:
                  - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                      limit: shorten it'
                    rule: size(bytes(self)) <= 255
                  - message: 'must not be ''.'' or ''..'' or hold a line break, which
                      RabbitMQ''s API cannot address: choose another name'
                    rule: '!(self in [''.'', ''..'']) && !self.contains(''\n'') &&
                      !self.contains(''\r'')'
                  - message: 'is reserved (warren.dlx*, warren.retry.*, warren.return.*,
                      warren.alternate.*, warren.unroutable.* are Warren''s own):
                      choose another name'
                    rule: '!self.startsWith(''warren.dlx'') && !self.startsWith(''warren.retry.'')
                      && !self.startsWith(''warren.return.'') && !self.startsWith(''warren.alternate.'')
                      && !self.startsWith(''warren.unroutable.'')'
                maxItems: 256
                type: array
              rotation:
                description: When Warren replaces a password that it has generated.
                nullable: true
                properties:
                  every:
                    description: How often to change to a new login. By default, only
                      when warren.dev/rotate changes.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration with units, largest first, such
                        as 500ms, 2s, 1h30m or 7d
                      rule: (self != '' && self.matches('^(?:([0-9]{1,4})d)?(?:([0-9]{1,5}(?:[.][0-9]{1,3})?)h)?(?:([0-9]{1,7}(?:[.][0-9]{1,3})?)m)?(?:([0-9]{1,9}(?:[.][0-9]{1,3})?)s)?(?:([0-9]{1,12})ms)?$'))
                    - message: 'must be at least 1s: each rotation restarts the pods'
                      rule: '!(self != '''' && self.matches(''^(?:([0-9]{1,4})d)?(?:([0-9]{1,5}(?:[.][0-9]{1,3})?)h)?(?:([0-9]{1,7}(?:[.][0-9]{1,3})?)m)?(?:([0-9]{1,9}(?:[.][0-9]{1,3})?)s)?(?:([0-9]{1,12})ms)?$''))
                        || timestamp((self.contains(''d'') ? int(self.split(''d'')[0])
                        : 0) * 86400) + duration(''0s'' + self.substring(self.indexOf(''d'')
                        + 1)) >= timestamp(0) + duration(''1s'')'
                  overlap:
                    default: 10m
                    description: The least time for which the old login stays valid.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration with units, largest first, such
                        as 500ms, 2s, 1h30m or 7d
                      rule: (self != '' && self.matches('^(?:([0-9]{1,4})d)?(?:([0-9]{1,5}(?:[.][0-9]{1,3})?)h)?(?:([0-9]{1,7}(?:[.][0-9]{1,3})?)m)?(?:([0-9]{1,9}(?:[.][0-9]{1,3})?)s)?(?:([0-9]{1,12})ms)?$'))
                type: object
              secretMetadata:
                description: Labels and annotations for Warren's Secret.
                nullable: true
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: Annotations for the Secret.
                    nullable: true
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels for the Secret.
                    nullable: true
                    type: object
                type: object
              secretName:
                description: The Secret that Warren writes; <metadata.name>-rabbitmq
                  by default. Warren never overwrites a Secret that it did not write.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: 'must be a Kubernetes name: use lower-case letters, digits,
                    ''-'' and ''.'''
                  rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
              subscribe:
                description: Exchanges that it may bind its queues to, without publishing
                  to them.
                items:
                  maxLength: 1024
                  type: string
                  x-kubernetes-validations:
                  - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                      limit: shorten it'
                    rule: size(bytes(self)) <= 255
                  - message: 'must not be ''.'' or ''..'' or hold a line break, which
                      RabbitMQ''s API cannot address: choose another name'
                    rule: '!(self in [''.'', ''..'']) && !self.contains(''\n'') &&
                      !self.contains(''\r'')'
                  - message: 'is reserved (warren.dlx*, warren.retry.*, warren.return.*,
                      warren.alternate.*, warren.unroutable.* are Warren''s own):
                      choose another name'
                    rule: '!self.startsWith(''warren.dlx'') && !self.startsWith(''warren.retry.'')
                      && !self.startsWith(''warren.return.'') && !self.startsWith(''warren.alternate.'')
                      && !self.startsWith(''warren.unroutable.'')'
                  - message: 'must name an exchange: the default exchange cannot be
                      declared or bound'
                    rule: self != ''
                maxItems: 256
                type: array
              tags:
                description: RabbitMQ's user tags. Outside the Broker's namespace,
                  only management.
                items:
                  maxLength: 64
                  type: string
                  x-kubernetes-validations:
                  - message: must be a plain word, such as monitoring
                    rule: self.matches(r'^[A-Za-z0-9._-]+$')
                maxItems: 16
                type: array
              topicPermissions:
                description: Restricts routing keys on topic exchanges.
                items:
                  properties:
                    exchange:
                      description: A topic exchange.
                      maxLength: 1024
                      type: string
                      x-kubernetes-validations:
                      - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                          limit: shorten it'
                        rule: size(bytes(self)) <= 255
                      - message: 'must not be ''.'' or ''..'' or hold a line break,
                          which RabbitMQ''s API cannot address: choose another name'
                        rule: '!(self in [''.'', ''..'']) && !self.contains(''\n'')
                          && !self.contains(''\r'')'
                      - message: 'is reserved (warren.dlx*, warren.retry.*, warren.return.*,
                          warren.alternate.*, warren.unroutable.* are Warren''s own):
                          choose another name'
                        rule: '!self.startsWith(''warren.dlx'') && !self.startsWith(''warren.retry.'')
                          && !self.startsWith(''warren.return.'') && !self.startsWith(''warren.alternate.'')
                          && !self.startsWith(''warren.unroutable.'')'
                      - message: 'must name an exchange: the default exchange cannot
                          be declared or bound'
                        rule: self != ''
                    read:
                      default: ""
                      description: A pattern of routing keys that it may bind with;
                        none by default.
                      maxLength: 1024
                      type: string
                    write:
                      default: ""
                      description: A pattern of routing keys that it may publish with;
                        none by default.
                      maxLength: 1024
                      type: string
                  required:
                  - exchange
                  type: object
                maxItems: 32
                type: array
              vhost:
                description: The vhost; the Broker's defaultVhost by default. Immutable.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                    limit: shorten it'
                  rule: size(bytes(self)) <= 255
                - message: 'must not be ''.'' or ''..'' or hold a line break, which
                    RabbitMQ''s API cannot address: choose another name'
                  rule: '!(self in [''.'', ''..'']) && !self.contains(''\n'') && !self.contains(''\r'')'
                - message: 'must not be empty: give a name'
                  rule: self != ''
            type: object
            x-kubernetes-validations:
            - fieldPath: .brokerRef
              message: 'brokerRef is immutable: apply a new resource with the new
                value, then delete this one'
              rule: has(self.brokerRef) == has(oldSelf.brokerRef) && (!has(self.brokerRef)
                || self.brokerRef == oldSelf.brokerRef)
            - fieldPath: .vhost
              message: 'vhost is immutable: apply a new resource with the new value,
                then delete this one'
              rule: has(self.vhost) == has(oldSelf.vhost) && (!has(self.vhost) ||
                self.vhost == oldSelf.vhost)
            - fieldPath: .name
              message: 'name is immutable: apply a new resource with the new value,
                then delete this one'
              rule: has(self.name) == has(oldSelf.name) && (!has(self.name) || self.name
                == oldSelf.name)
            - fieldPath: .adopt
              message: 'adopt needs passwordSecretRef, passwordHashSecretRef or passwordless,
                or the user''s applications would lose their password: add one'
              rule: '!self.adopt || has(self.passwordSecretRef) || has(self.passwordHashSecretRef)
                || (has(self.passwordless) && self.passwordless)'
            - message: give only one of passwordSecretRef, passwordHashSecretRef and
                passwordless
              rule: '[has(self.passwordSecretRef), has(self.passwordHashSecretRef),
                (has(self.passwordless) && self.passwordless)].filter(given, given).size()
                <= 1'
            - fieldPath: .rotation
              message: 'only a password that Warren generates can be rotated: remove
                rotation, or else passwordSecretRef, passwordHashSecretRef and passwordless'
              rule: '!has(self.rotation) || !(has(self.passwordSecretRef) || has(self.passwordHashSecretRef)
                || (has(self.passwordless) && self.passwordless))'
            - fieldPath: .name
              message: 'must not end in ~warren, which marks a User''s second login:
                give the name without it'
              rule: '!has(self.name) || !self.name.endsWith(''~warren'')'
            - fieldPath: .topicPermissions
              message: 'an exchange is listed twice: join its patterns with |'
              rule: '!has(self.topicPermissions) || self.topicPermissions.all(a, self.topicPermissions.exists_one(b,
                a.exchange == b.exchange))'
            - fieldPath: .otherVhosts
              message: 'a vhost is listed twice: join its entries'
              rule: '!has(self.otherVhosts) || self.otherVhosts.all(a, self.otherVhosts.exists_one(b,
                a.vhost == b.vhost))'
            - fieldPath: .otherVhosts
              message: 'lists the User''s own vhost: give those rights beside vhost
                instead'
              rule: '!has(self.otherVhosts) || !has(self.vhost) || self.otherVhosts.all(a,
                a.vhost != self.vhost)'
          status:
            default:
              observedGeneration: -1
            description: What Warren last found.
            properties:
              conditions:
                description: Ready, Reconciling and Stalled, as kstatus reads them,
                  and AtRisk if messages can be lost.
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause and the remedy.
                      type: string
                    observedGeneration:
                      description: The generation that this is about.
                      type: integer
                    reason:
                      description: The cause, as one word that scripts can rely on.
                      type: string
                    status:
                      description: Whether the condition holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: Ready, Reconciling, Stalled or AtRisk.
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                default: -1
                description: The generation that this status is about.
                type: integer
              owned:
                description: This resource created or adopted its object, so its deletionPolicy
                  applies.
                type: boolean
              ownership:
                description: What this resource made or adopted, and where. Its bindings
                  are in the same place.
                nullable: true
                properties:
                  objects:
                    description: What the resource's deletionPolicy applies to.
                    items:
                      properties:
                        kind:
                          description: What it is on the broker, such as queue or
                            user.
                          type: string
                        name:
                          description: Its name on the broker.
                          type: string
                        type:
                          description: The type of a queue or an exchange.
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                    type: array
                  rabbitmq:
                    description: A digest of the RabbitMQ cluster's id.
                    type: string
                  vhost:
                    description: The vhost, for objects that are in one.
                    type: string
                required:
                - rabbitmq
                type: object
              previousUsername:
                description: The login from before a rotation, while it is valid.
                type: string
              secretName:
                description: The Secret that holds its credentials.
                type: string
              secretWrittenFor:
                description: This resource's uid when its Secret was written. It tells
                  a deleted Secret from a restore.
                type: string
              username:
                description: The name of the login that its Secret holds.
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
# Source: warren/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
  name: vhosts.warren.dev
spec:
  group: warren.dev
  names:
    categories:
    - warren
    kind: Vhost
    plural: vhosts
    shortNames:
    - wvhost
    singular: vhost
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.deletionPolicy
      name: Deletion
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: A RabbitMQ virtual host. In the Broker's namespace, or in one
          that the Broker gives its own vhost.
        properties:
          apiVersion:
            description: The group and version of this resource.
            type: string
          kind:
            description: The kind of this resource.
            type: string
          metadata:
            properties:
              name:
                maxLength: 253
                type: string
            type: object
          spec:
            default:
              brokerRef:
                name: default
              deletionPolicy: Retain
            description: What this Vhost should be.
            properties:
              brokerRef:
                default:
                  name: default
                description: The Broker to use. Immutable.
                properties:
                  name:
                    default: default
                    description: The name of the Broker.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a Kubernetes name: use lower-case letters,
                        digits, ''-'' and ''.'''
                      rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                  namespace:
                    description: The Broker's namespace, by default this one. The
                      Broker must allow this namespace.
                    maxLength: 63
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a namespace: use lower-case letters, digits
                        and ''-'''
                      rule: self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                type: object
              defaultQueueType:
                description: The type of queues declared without one. Unchanged if
                  omitted.
                enum:
                - quorum
                - classic
                - stream
                type: string
              deletionPolicy:
                default: Retain
                description: 'What deleting this resource does to the vhost: Retain
                  keeps it, IfIdle deletes it if it has no queue, Delete deletes it
                  and its contents unless a resource still names it.'
                enum:
                - Retain
                - IfIdle
                - Delete
                type: string
              description:
                description: The description. Unchanged if omitted.
                maxLength: 1024
                type: string
              limits:
                description: If set, any limit that it omits is removed. If omitted,
                  the limits are unchanged.
                nullable: true
                properties:
                  maxConnections:
                    description: The most client connections; -1 is unlimited.
                    maximum: 2147483647
                    minimum: -1
                    type: integer
                  maxQueues:
                    description: The most queues, dead-letter queues included; -1
                      is unlimited.
                    maximum: 2147483647
                    minimum: -1
                    type: integer
                type: object
              name:
                description: The name on the broker; metadata.name by default. Immutable.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                    limit: shorten it'
                  rule: size(bytes(self)) <= 255
                - message: 'must not be ''.'' or ''..'' or hold a line break, which
                    RabbitMQ''s API cannot address: choose another name'
                  rule: '!(self in [''.'', ''..'']) && !self.contains(''\n'') && !self.contains(''\r'')'
                - message: 'must not be empty: give a name'
                  rule: self != ''
              tags:
                description: The vhost's tags. Unchanged if omitted. [] removes them.
                items:
                  maxLength: 64
                  type: string
                  x-kubernetes-validations:
                  - message: must be ASCII text without commas or outer spaces, such
                      as production
                    rule: self.matches(r'^[!-+.-~-]([ -+.-~-]*[!-+.-~-])?$')
                  - message: 'is reserved: leave out warren:'
                    rule: '!self.startsWith(''warren:'')'
                maxItems: 32
                type: array
              tracing:
                description: Copies each publish and delivery to amq.rabbitmq.trace.
                  Unchanged if omitted. It slows the broker. On a cluster, Warren
                  sets it on the nodes that managementUrl leads to.
                type: boolean
            type: object
            x-kubernetes-validations:
            - fieldPath: .brokerRef
              message: 'brokerRef is immutable: apply a new resource with the new
                value, then delete this one'
              rule: has(self.brokerRef) == has(oldSelf.brokerRef) && (!has(self.brokerRef)
                || self.brokerRef == oldSelf.brokerRef)
          status:
            default:
              observedGeneration: -1
            description: What Warren last found.
            properties:
              conditions:
                description: Ready, Reconciling and Stalled, as kstatus reads them,
                  and AtRisk if messages can be lost.
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause and the remedy.
                      type: string
                    observedGeneration:
                      description: The generation that this is about.
                      type: integer
                    reason:
                      description: The cause, as one word that scripts can rely on.
                      type: string
                    status:
                      description: Whether the condition holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: Ready, Reconciling, Stalled or AtRisk.
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                default: -1
                description: The generation that this status is about.
                type: integer
              owned:
                description: This resource created or adopted its object, so its deletionPolicy
                  applies.
                type: boolean
              ownership:
                description: What this resource made or adopted, and where. Its bindings
                  are in the same place.
                nullable: true
                properties:
                  objects:
                    description: What the resource's deletionPolicy applies to.
                    items:
                      properties:
                        kind:
                          description: What it is on the broker, such as queue or
                            user.
                          type: string
                        name:
                          description: Its name on the broker.
                          type: string
                        type:
                          description: The type of a queue or an exchange.
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                    type: array
                  rabbitmq:
                    description: A digest of the RabbitMQ cluster's id.
                    type: string
                  vhost:
                    description: The vhost, for objects that are in one.
                    type: string
                required:
                - rabbitmq
                type: object
            type: object
        type: object
        x-kubernetes-validations:
        - fieldPath: .spec.name
          message: 'name is immutable: apply a new resource with the new value, then
            delete this one'
          rule: '(has(self.spec.name) ? self.spec.name : self.metadata.name) == (has(oldSelf.spec.name)
            ? oldSelf.spec.name : oldSelf.metadata.name)'
    served: true
    storage: true
    subresources:
      status: {}
---
# Source: warren/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
  name: workers.warren.dev
spec:
  group: warren.dev
  names:
    categories:
    - warren
    kind: Worker
    plural: workers
    shortNames:
    - ww
    singular: worker
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.desiredReplicas
      name: Wanted
      type: integer
    - jsonPath: .status.replicas
      name: Current
      type: integer
    - jsonPath: .spec.minReplicas
      name: Min
      type: integer
    - jsonPath: .spec.maxReplicas
      name: Max
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="AtRisk")].reason
      name: At risk
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: A workload whose replicas follow the depth of its queues, down
          to zero.
        properties:
          apiVersion:
            description: The group and version of this resource.
            type: string
          kind:
            description: The kind of this resource.
            type: string
          metadata:
            properties:
              name:
                maxLength: 253
                type: string
            type: object
          spec:
            description: What this Worker should be.
            properties:
              activationThreshold:
                description: Start from zero replicas only when the backlog is above
                  this. 0 by default. Fewer messages wait until more arrive.
                maximum: 2147483647
                minimum: 0
                type: integer
              combine:
                description: sum, the default, adds up what the queues need. max follows
                  the one that needs most.
                enum:
                - sum
                - max
                type: string
              fallbackReplicas:
                description: The fewest replicas once depth has been unknown for 30
                  s; at most maxReplicas. By default the count is kept.
                maximum: 2147483647
                minimum: 0
                type: integer
              jobHistory:
                description: 'With jobTemplate: how many finished Jobs are kept.'
                nullable: true
                properties:
                  failed:
                    description: How many Jobs that failed to keep; 3 by default.
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  succeeded:
                    description: How many Jobs that succeeded to keep; 3 by default.
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                type: object
              jobTemplate:
                description: 'Instead: a Job''s metadata and spec. Warren starts a
                  Job for each message.'
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              maxReplicas:
                default: 10
                description: The most replicas. A count outside the bounds is corrected
                  at once.
                maximum: 2147483647
                minimum: 1
                type: integer
              messagesPerReplica:
                default: 5
                description: The backlog for each replica. Use 1 for long jobs.
                maximum: 2147483647
                minimum: 1
                type: integer
              minReplicas:
                default: 0
                description: The fewest replicas.
                maximum: 2147483647
                minimum: 0
                type: integer
              pauseOnFailures:
                description: Go to zero while most deliveries fail, so that an outage
                  does not use up the backlog. {} turns it on.
                nullable: true
                properties:
                  ratio:
                    default: 0.9
                    description: The share of deliveries that must fail.
                    type: number
                    x-kubernetes-validations:
                    - message: 'must be above 0 and at most 1: for 90%, write 0.9'
                      rule: self > 0.0 && self <= 1.0
                  retryAfter:
                    default: 1m
                    description: The wait before one replica tries again. It doubles
                      while that fails, up to 16 times as long.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration with units, largest first, such
                        as 500ms, 2s, 1h30m or 7d
                      rule: (self != '' && self.matches('^(?:([0-9]{1,4})d)?(?:([0-9]{1,5}(?:[.][0-9]{1,3})?)h)?(?:([0-9]{1,7}(?:[.][0-9]{1,3})?)m)?(?:([0-9]{1,9}(?:[.][0-9]{1,3})?)s)?(?:([0-9]{1,12})ms)?$'))
                    - message: 'must be at least 1s: pods need time to stop'
                      rule: '!(self != '''' && self.matches(''^(?:([0-9]{1,4})d)?(?:([0-9]{1,5}(?:[.][0-9]{1,3})?)h)?(?:([0-9]{1,7}(?:[.][0-9]{1,3})?)m)?(?:([0-9]{1,9}(?:[.][0-9]{1,3})?)s)?(?:([0-9]{1,12})ms)?$''))
                        || timestamp((self.contains(''d'') ? int(self.split(''d'')[0])
                        : 0) * 86400) + duration(''0s'' + self.substring(self.indexOf(''d'')
                        + 1)) >= timestamp(0) + duration(''1s'')'
                type: object
              queueRefs:
                description: The Queues that it consumes.
                items:
                  properties:
                    messagesPerReplica:
                      description: Overrides the Worker's messagesPerReplica for this
                        queue.
                      maximum: 2147483647
                      minimum: 1
                      type: integer
                    name:
                      description: The name of a Queue resource that is not a stream.
                      maxLength: 253
                      type: string
                      x-kubernetes-validations:
                      - message: 'must be a Kubernetes name: use lower-case letters,
                          digits, ''-'' and ''.'''
                        rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                    namespace:
                      description: Its namespace; the Worker's own by default. The
                        Broker must allow the Worker's namespace.
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: 'must be a namespace: use lower-case letters, digits
                          and ''-'''
                        rule: self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                  required:
                  - name
                  type: object
                maxItems: 64
                minItems: 1
                type: array
              queues:
                description: Queues by their names on RabbitMQ.
                items:
                  properties:
                    brokerRef:
                      description: The Broker; the one named default unless given.
                      nullable: true
                      properties:
                        name:
                          description: The name of the Broker.
                          maxLength: 253
                          type: string
                          x-kubernetes-validations:
                          - message: 'must be a Kubernetes name: use lower-case letters,
                              digits, ''-'' and ''.'''
                            rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                        namespace:
                          description: The Broker's namespace, by default this one.
                            The Broker must allow this namespace.
                          maxLength: 63
                          type: string
                          x-kubernetes-validations:
                          - message: 'must be a namespace: use lower-case letters,
                              digits and ''-'''
                            rule: self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                      type: object
                    messagesPerReplica:
                      description: This entry's share for one replica; the Worker's
                        value by default.
                      maximum: 2147483647
                      minimum: 1
                      type: integer
                    name:
                      description: The queue's name on RabbitMQ.
                      maxLength: 1024
                      type: string
                      x-kubernetes-validations:
                      - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                          limit: shorten it'
                        rule: size(bytes(self)) <= 255
                      - message: 'must not be ''.'' or ''..'' or hold a line break,
                          which RabbitMQ''s API cannot address: choose another name'
                        rule: '!(self in [''.'', ''..'']) && !self.contains(''\n'')
                          && !self.contains(''\r'')'
                      - message: 'must not be empty: give a name'
                        rule: self != ''
                    pattern:
                      description: 'Instead: a regular expression that must match
                        a whole name. Streams, dead-letter queues and wait queues
                        are left out.'
                      maxLength: 1024
                      type: string
                      x-kubernetes-validations:
                      - message: 'must be a regular expression in RE2''s syntax, which
                          has no lookarounds: write it like orders[.].*'
                        rule: self != '' && 'a'.matches(self) in [true, false]
                    vhost:
                      description: The vhost; the Broker's defaultVhost by default.
                      maxLength: 1024
                      type: string
                      x-kubernetes-validations:
                      - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                          limit: shorten it'
                        rule: size(bytes(self)) <= 255
                      - message: 'must not be ''.'' or ''..'' or hold a line break,
                          which RabbitMQ''s API cannot address: choose another name'
                        rule: '!(self in [''.'', ''..'']) && !self.contains(''\n'')
                          && !self.contains(''\r'')'
                      - message: 'must not be empty: give a name'
                        rule: self != ''
                  type: object
                  x-kubernetes-validations:
                  - message: give exactly one of name and pattern
                    rule: has(self.name) != has(self.pattern)
                maxItems: 64
                minItems: 1
                type: array
              ratePerReplica:
                description: Messages a second that one replica handles, such as 20
                  or 0.25.
                type: number
                x-kubernetes-validations:
                - message: 'must be from 0.0001 to 1000000 messages a second: for
                    jobs of 4 s, write 0.25'
                  rule: self >= 0.0001 && self <= 1000000.0
              scaleDownDelay:
                default: 5m
                description: Scale down only to the highest count wanted in this window.
                  At least 15s.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: must be a duration with units, largest first, such as 500ms,
                    2s, 1h30m or 7d
                  rule: (self != '' && self.matches('^(?:([0-9]{1,4})d)?(?:([0-9]{1,5}(?:[.][0-9]{1,3})?)h)?(?:([0-9]{1,7}(?:[.][0-9]{1,3})?)m)?(?:([0-9]{1,9}(?:[.][0-9]{1,3})?)s)?(?:([0-9]{1,12})ms)?$'))
                - message: 'must be at least 15s: the broker''s counts can be 5 s
                    old'
                  rule: '!(self != '''' && self.matches(''^(?:([0-9]{1,4})d)?(?:([0-9]{1,5}(?:[.][0-9]{1,3})?)h)?(?:([0-9]{1,7}(?:[.][0-9]{1,3})?)m)?(?:([0-9]{1,9}(?:[.][0-9]{1,3})?)s)?(?:([0-9]{1,12})ms)?$''))
                    || timestamp((self.contains(''d'') ? int(self.split(''d'')[0])
                    : 0) * 86400) + duration(''0s'' + self.substring(self.indexOf(''d'')
                    + 1)) >= timestamp(0) + duration(''15s'')'
              scaleDownLimit:
                description: The most replicas to remove in a minute.
                maximum: 2147483647
                minimum: 1
                type: integer
              scaleTargetRef:
                description: An existing workload that Warren only scales, instead
                  of template.
                nullable: true
                properties:
                  apiVersion:
                    default: apps/v1
                    description: The workload's API group and version.
                    maxLength: 317
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be an API group and version: write it like apps/v1'
                      rule: self.matches(r'^([a-z0-9][-a-z0-9.]*/)?[a-z][-a-z0-9]*$')
                  kind:
                    default: Deployment
                    description: 'The workload''s kind: any that has the scale subresource.'
                    maxLength: 63
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a kind: write it like StatefulSet'
                      rule: self.matches(r'^[A-Za-z][-A-Za-z0-9]*$')
                  name:
                    description: The workload's name, in the Worker's namespace.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a Kubernetes name: use lower-case letters,
                        digits, ''-'' and ''.'''
                      rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                required:
                - name
                type: object
              scaleUpLimit:
                description: The most replicas to add in a minute.
                maximum: 2147483647
                minimum: 1
                type: integer
              schedules:
                description: Times with other bounds.
                items:
                  properties:
                    end:
                      description: When it ends.
                      maxLength: 200
                      type: string
                      x-kubernetes-validations:
                      - message: 'must be a cron time that occurs, as minute, hour,
                          day, month and weekday: write it like ''0 8 * * mon-fri'''
                        rule: self.matches(r'(?i)^[ \t]*([*?]|([0-5]?[0-9])(-([0-5]?[0-9]))?)(/[1-9][0-9]?)?(,([*?]|([0-5]?[0-9])(-([0-5]?[0-9]))?)(/[1-9][0-9]?)?)*[
                          \t]+([*?]|([01]?[0-9]|2[0-3])(-([01]?[0-9]|2[0-3]))?)(/[1-9][0-9]?)?(,([*?]|([01]?[0-9]|2[0-3])(-([01]?[0-9]|2[0-3]))?)(/[1-9][0-9]?)?)*[
                          \t]+([*?]|(0?[1-9]|[12][0-9]|3[01])(-(0?[1-9]|[12][0-9]|3[01]))?)(/[1-9][0-9]?)?(,([*?]|(0?[1-9]|[12][0-9]|3[01])(-(0?[1-9]|[12][0-9]|3[01]))?)(/[1-9][0-9]?)?)*[
                          \t]+([*?]|(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(-(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))?)(/[1-9][0-9]?)?(,([*?]|(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(-(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))?)(/[1-9][0-9]?)?)*[
                          \t]+([*?]|([0-7]|sun|mon|tue|wed|thu|fri|sat)(-([0-7]|sun|mon|tue|wed|thu|fri|sat))?)(/[1-9][0-9]?)?(,([*?]|([0-7]|sun|mon|tue|wed|thu|fri|sat)(-([0-7]|sun|mon|tue|wed|thu|fri|sat))?)(/[1-9][0-9]?)?)*[
                          \t]*$')
                    maxReplicas:
                      description: The most replicas from start to end. It wins over
                        any minimum.
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                    minReplicas:
                      description: The fewest replicas from start to end.
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                    start:
                      description: When it begins, as a cron time such as '0 8 * *
                        mon-fri'.
                      maxLength: 200
                      type: string
                      x-kubernetes-validations:
                      - message: 'must be a cron time that occurs, as minute, hour,
                          day, month and weekday: write it like ''0 8 * * mon-fri'''
                        rule: self.matches(r'(?i)^[ \t]*([*?]|([0-5]?[0-9])(-([0-5]?[0-9]))?)(/[1-9][0-9]?)?(,([*?]|([0-5]?[0-9])(-([0-5]?[0-9]))?)(/[1-9][0-9]?)?)*[
                          \t]+([*?]|([01]?[0-9]|2[0-3])(-([01]?[0-9]|2[0-3]))?)(/[1-9][0-9]?)?(,([*?]|([01]?[0-9]|2[0-3])(-([01]?[0-9]|2[0-3]))?)(/[1-9][0-9]?)?)*[
                          \t]+([*?]|(0?[1-9]|[12][0-9]|3[01])(-(0?[1-9]|[12][0-9]|3[01]))?)(/[1-9][0-9]?)?(,([*?]|(0?[1-9]|[12][0-9]|3[01])(-(0?[1-9]|[12][0-9]|3[01]))?)(/[1-9][0-9]?)?)*[
                          \t]+([*?]|(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(-(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))?)(/[1-9][0-9]?)?(,([*?]|(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(-(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))?)(/[1-9][0-9]?)?)*[
                          \t]+([*?]|([0-7]|sun|mon|tue|wed|thu|fri|sat)(-([0-7]|sun|mon|tue|wed|thu|fri|sat))?)(/[1-9][0-9]?)?(,([*?]|([0-7]|sun|mon|tue|wed|thu|fri|sat)(-([0-7]|sun|mon|tue|wed|thu|fri|sat))?)(/[1-9][0-9]?)?)*[
                          \t]*$')
                    timeZone:
                      description: The IANA time zone of both; UTC by default.
                      maxLength: 64
                      type: string
                      x-kubernetes-validations:
                      - message: 'must be an IANA time zone: write it like Europe/Prague'
                        rule: self.matches(r'^[A-Z][-+A-Za-z0-9_/]*$') && self !=
                          'Local' && timestamp(0).getHours(self) >= 0
                  required:
                  - start
                  - end
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .end
                    message: 'start and end are the same: change one'
                    rule: self.start != self.end
                  - message: give minReplicas, maxReplicas or both
                    rule: (has(self.minReplicas) || has(self.maxReplicas))
                  - fieldPath: .minReplicas
                    message: 'minReplicas is above this schedule''s maxReplicas: lower
                      it'
                    rule: '!has(self.minReplicas) || !has(self.maxReplicas) || self.minReplicas
                      <= self.maxReplicas'
                maxItems: 32
                type: array
              streams:
                description: Streams, followed by their consumers' lag.
                items:
                  properties:
                    brokerRef:
                      description: The Broker; the one named default unless given.
                      nullable: true
                      properties:
                        name:
                          description: The name of the Broker.
                          maxLength: 253
                          type: string
                          x-kubernetes-validations:
                          - message: 'must be a Kubernetes name: use lower-case letters,
                              digits, ''-'' and ''.'''
                            rule: self.matches(r'^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                        namespace:
                          description: The Broker's namespace, by default this one.
                            The Broker must allow this namespace.
                          maxLength: 63
                          type: string
                          x-kubernetes-validations:
                          - message: 'must be a namespace: use lower-case letters,
                              digits and ''-'''
                            rule: self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                      type: object
                    consumer:
                      description: The name under which the consumers store their
                        offset.
                      maxLength: 1024
                      type: string
                      x-kubernetes-validations:
                      - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                          limit: shorten it'
                        rule: size(bytes(self)) <= 255
                      - message: 'must not be ''.'' or ''..'' or hold a line break,
                          which RabbitMQ''s API cannot address: choose another name'
                        rule: '!(self in [''.'', ''..'']) && !self.contains(''\n'')
                          && !self.contains(''\r'')'
                      - message: 'must not be empty: give a name'
                        rule: self != ''
                    name:
                      description: The stream's name on RabbitMQ.
                      maxLength: 1024
                      type: string
                      x-kubernetes-validations:
                      - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                          limit: shorten it'
                        rule: size(bytes(self)) <= 255
                      - message: 'must not be ''.'' or ''..'' or hold a line break,
                          which RabbitMQ''s API cannot address: choose another name'
                        rule: '!(self in [''.'', ''..'']) && !self.contains(''\n'')
                          && !self.contains(''\r'')'
                      - message: 'must not be empty: give a name'
                        rule: self != ''
                    superStream:
                      description: 'Instead: the name of a super stream, for all its
                        partitions.'
                      maxLength: 1024
                      type: string
                      x-kubernetes-validations:
                      - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                          limit: shorten it'
                        rule: size(bytes(self)) <= 255
                      - message: 'must not be ''.'' or ''..'' or hold a line break,
                          which RabbitMQ''s API cannot address: choose another name'
                        rule: '!(self in [''.'', ''..'']) && !self.contains(''\n'')
                          && !self.contains(''\r'')'
                      - message: 'must not be empty: give a name'
                        rule: self != ''
                    vhost:
                      description: The vhost; the Broker's defaultVhost by default.
                      maxLength: 1024
                      type: string
                      x-kubernetes-validations:
                      - message: 'must be at most 255 bytes in UTF-8, which is RabbitMQ''s
                          limit: shorten it'
                        rule: size(bytes(self)) <= 255
                      - message: 'must not be ''.'' or ''..'' or hold a line break,
                          which RabbitMQ''s API cannot address: choose another name'
                        rule: '!(self in [''.'', ''..'']) && !self.contains(''\n'')
                          && !self.contains(''\r'')'
                      - message: 'must not be empty: give a name'
                        rule: self != ''
                  required:
                  - consumer
                  type: object
                  x-kubernetes-validations:
                  - message: give exactly one of name and superStream
                    rule: has(self.name) != has(self.superStream)
                maxItems: 64
                minItems: 1
                type: array
              targetWait:
                description: How long a message may wait for a consumer; at least
                  5s. messagesPerReplica then applies only while rates are unknown.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: must be a duration with units, largest first, such as 500ms,
                    2s, 1h30m or 7d
                  rule: (self != '' && self.matches('^(?:([0-9]{1,4})d)?(?:([0-9]{1,5}(?:[.][0-9]{1,3})?)h)?(?:([0-9]{1,7}(?:[.][0-9]{1,3})?)m)?(?:([0-9]{1,9}(?:[.][0-9]{1,3})?)s)?(?:([0-9]{1,12})ms)?$'))
                - message: 'must be at least 5s: the broker''s rates can be 5 s old'
                  rule: '!(self != '''' && self.matches(''^(?:([0-9]{1,4})d)?(?:([0-9]{1,5}(?:[.][0-9]{1,3})?)h)?(?:([0-9]{1,7}(?:[.][0-9]{1,3})?)m)?(?:([0-9]{1,9}(?:[.][0-9]{1,3})?)s)?(?:([0-9]{1,12})ms)?$''))
                    || timestamp((self.contains(''d'') ? int(self.split(''d'')[0])
                    : 0) * 86400) + duration(''0s'' + self.substring(self.indexOf(''d'')
                    + 1)) >= timestamp(0) + duration(''5s'')'
              template:
                description: A pod template. Warren owns a Deployment of the Worker's
                  name that runs it.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
            x-kubernetes-validations:
            - fieldPath: .queueRefs
              message: name the queues to follow in queueRefs, in queues or in both,
                or give streams
              rule: (has(self.queueRefs) || has(self.queues) || has(self.streams))
            - message: give exactly one of template and scaleTargetRef, or else jobTemplate
              rule: '[has(self.template), has(self.scaleTargetRef), has(self.jobTemplate)].exists_one(given,
                given)'
            - fieldPath: .jobTemplate
              message: 'each message gets a Job at once: remove targetWait, ratePerReplica,
                fallbackReplicas and scaleDownLimit'
              rule: '!has(self.jobTemplate) || !(has(self.targetWait) || has(self.ratePerReplica)
                || has(self.fallbackReplicas) || has(self.scaleDownLimit))'
            - fieldPath: .jobHistory
              message: 'jobHistory applies only to jobTemplate: remove it'
              rule: has(self.jobTemplate) || !has(self.jobHistory)
            - fieldPath: .schedules
              message: 'a schedule''s minReplicas is above maxReplicas (10 by default):
                lower it, or raise maxReplicas'
              rule: '!has(self.schedules) || self.schedules.all(each, !has(each.minReplicas)
                || each.minReplicas <= self.maxReplicas)'
            - fieldPath: .minReplicas
              message: 'minReplicas is above maxReplicas (10 by default): lower it,
                or raise maxReplicas'
              rule: self.minReplicas <= self.maxReplicas
            - fieldPath: .fallbackReplicas
              message: 'fallbackReplicas is above maxReplicas (10 by default): lower
                it, or raise maxReplicas'
              rule: '!has(self.fallbackReplicas) || self.fallbackReplicas <= self.maxReplicas'
          status:
            default:
              observedGeneration: -1
            description: What Warren last found.
            properties:
              conditions:
                description: Ready, Reconciling and Stalled, as kstatus reads them,
                  and AtRisk if messages can be lost.
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause and the remedy.
                      type: string
                    observedGeneration:
                      description: The generation that this is about.
                      type: integer
                    reason:
                      description: The cause, as one word that scripts can rely on.
                      type: string
                    status:
                      description: Whether the condition holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: Ready, Reconciling, Stalled or AtRisk.
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              desiredReplicas:
                description: The replicas that Warren wants.
                type: integer
              lastScale:
                description: The last change of the count, and its cause.
                nullable: true
                properties:
                  arrivalRate:
                    description: Messages a second that arrived then, if rates were
                      used.
                    type: number
                  backlog:
                    description: Ready plus unacknowledged messages then; absent if
                      unknown.
                    type: integer
                  estimatedWaitSeconds:
                    description: How long messages waited then.
                    type: number
                  failureRatio:
                    description: The share of failures that made pauseOnFailures pause
                      it.
                    type: number
                  fromReplicas:
                    description: The count before.
                    type: integer
                  ratePerReplica:
                    description: Messages a second that one replica handled then.
                    type: number
                  reason:
                    description: The rule that set the count.
                    type: string
                  time:
                    description: When Warren changed the count.
                    format: date-time
                    type: string
                  toReplicas:
                    description: The count after.
                    type: integer
                required:
                - time
                - fromReplicas
                - toReplicas
                - reason
                type: object
              observedGeneration:
                default: -1
                description: The generation that this status is about.
                type: integer
              peakThroughput:
                description: 'With targetWait: where throughput was best, once more
                  replicas were seen not to help.'
                nullable: true
                properties:
                  rate:
                    description: The messages a second that were finished at that
                      count.
                    type: number
                  replicas:
                    description: The count at which throughput was best.
                    type: integer
                required:
                - replicas
                - rate
                type: object
              ratePerReplica:
                description: 'With targetWait: the messages a second that one replica
                  was seen to handle. It is rewritten when it has been 25% off for
                  20 s.'
                type: number
              readyReplicas:
                description: The replicas that are ready, if the workload tells.
                type: integer
              replicas:
                description: The pods that the workload has, running or not, or the
                  active Jobs.
                type: integer
              templateDigest:
                description: A hash of the template as last applied, so that a restart
                  does not apply it again.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}

---
# Source: warren/templates/operator-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: warren
    app.kubernetes.io/name: warren
    app.kubernetes.io/version: 0.2.0
  name: warren
rules:
  - apiGroups: [warren.dev]
    resources: [bindings, brokers, exchanges, federationupstreams, policies, queues, shovels, superstreams, users, vhosts, workers]
    verbs: [get, list, watch, patch]
  - apiGroups: [warren.dev]
    resources: [bindings/status, brokers/status, exchanges/status, federationupstreams/status, policies/status, queues/status, shovels/status, superstreams/status, users/status, vhosts/status, workers/status]
    verbs: [patch]
  # Some clusters ask for this before they let an owner reference block deletion.
  - apiGroups: [warren.dev]
    resources: [workers/finalizers]
    verbs: [update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create, patch]
  # For a Broker's namespaceSelector, and to see that a Broker went because its namespace is being deleted.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  # To find the address behind a Broker's rabbitmqClusterRef.
  - apiGroups: [rabbitmq.com]
    resources: [rabbitmqclusters]
    verbs: [get]
  - apiGroups: [""]
    resources: [services]
    verbs: [get]
  # A Worker that changes from template to scaleTargetRef deletes the Deployment that it owned.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [apps]
    resources: [deployments/scale]
    verbs: [get, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, patch]
  # To notice another autoscaler on a Worker's target.
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list]
  - apiGroups: [keda.sh]
    resources: [scaledobjects]
    verbs: [list]
---
# Source: warren/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: warren-view
  labels:
    app.kubernetes.io/name: warren
    app.kubernetes.io/instance: "warren"
    app.kubernetes.io/version: "0.2.0"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [warren.dev]
    resources: [bindings, brokers, exchanges, federationupstreams, policies, queues, shovels, superstreams, users, vhosts, workers]
    verbs: [get, list, watch]
---
# Source: warren/templates/user-roles.yaml
# Runs no pod and reaches no Secret, so it can be bound by itself to people who may do neither.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: warren-topology
  labels:
    app.kubernetes.io/name: warren
    app.kubernetes.io/instance: "warren"
    app.kubernetes.io/version: "0.2.0"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [warren.dev]
    resources: [policies, exchanges, queues, superstreams, bindings]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
# Source: warren/templates/user-roles.yaml
# A Worker runs pods, a User reads and writes Secrets, and the other two read them. The edit role can do all that.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: warren-edit
  labels:
    app.kubernetes.io/name: warren
    app.kubernetes.io/instance: "warren"
    app.kubernetes.io/version: "0.2.0"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [warren.dev]
    resources: [users, federationupstreams, shovels, workers]
    verbs: [create, update, patch, delete, deletecollection]
---
# Source: warren/templates/user-roles.yaml
# A Broker sends a Secret of its namespace to an address of its author's choice, and lets other namespaces in.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: warren-admin
  labels:
    app.kubernetes.io/name: warren
    app.kubernetes.io/instance: "warren"
    app.kubernetes.io/version: "0.2.0"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [warren.dev]
    resources: [brokers, vhosts]
    verbs: [create, update, patch, delete, deletecollection]

---
# Source: warren/templates/operator-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: warren
    app.kubernetes.io/name: warren
    app.kubernetes.io/version: 0.2.0
  name: warren
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: warren
subjects:
  - kind: ServiceAccount
    name: warren
    namespace: "warren"
---
# Source: warren/templates/operator-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: warren
    app.kubernetes.io/name: warren
    app.kubernetes.io/version: 0.2.0
  name: warren-lease
  namespace: warren
rules:
  # RBAC cannot limit a create to one name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [warren]
    verbs: [get, update]
---
# Source: warren/templates/operator-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: warren
    app.kubernetes.io/name: warren
    app.kubernetes.io/version: 0.2.0
  name: warren-lease
  namespace: warren
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: warren-lease
subjects:
  - kind: ServiceAccount
    name: warren
    namespace: "warren"

---
# Source: warren/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: warren
  namespace: "warren"
  labels:
    app.kubernetes.io/name: warren
    app.kubernetes.io/instance: "warren"
    app.kubernetes.io/version: "0.2.0"
spec:
  selector:
    app.kubernetes.io/name: warren
    app.kubernetes.io/instance: "warren"
  ports:
    - {name: http, port: 8080, targetPort: http, protocol: TCP}

---
# Source: warren/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: warren
  namespace: "warren"
  labels:
    app.kubernetes.io/name: warren
    app.kubernetes.io/instance: "warren"
    app.kubernetes.io/version: "0.2.0"
spec:
  replicas: 2
  # A new pod stands by before an old one goes, so an upgrade costs one handover at a time.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: warren
      app.kubernetes.io/instance: "warren"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: warren
        app.kubernetes.io/name: warren
        app.kubernetes.io/version: 0.2.0
    spec:
      serviceAccountName: warren
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: warren
          image: "warren:0.2.0"
          imagePullPolicy: IfNotPresent
          args:
            - run
            - --listen=:8080
            - --leader-elect
            - --lease=warren/warren
            - --log-format=text
            - --log-level=info
          ports:
            - {name: http, containerPort: 8080, protocol: TCP}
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
            limits:
              memory: 1Gi
            requests:
              cpu: 50m
              memory: 192Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        # Python loads a client certificate only from a file. In memory, its key never reaches a disk.
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 16Mi}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - podAffinityTerm:
              labelSelector:
                matchLabels:
                  app.kubernetes.io/instance: warren
                  app.kubernetes.io/name: warren
              topologyKey: topology.kubernetes.io/zone
            weight: 100
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/instance: warren
            app.kubernetes.io/name: warren
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway

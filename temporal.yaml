# How Trunkline uses Temporal. To change it, name a file of your own in the setting `temporalConfig`: its keys win
# over these. TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE, TEMPORAL_TASK_QUEUE, TEMPORAL_API_KEY and TEMPORAL_TLS* win over both.

# With no address, `trunkline serve` starts its own Temporal.
address:
namespace: default
# ${file:PATH} or ${env:NAME}
apiKey:
tls:
  enabled:
  serverName:
  caFile:
  certFile:
  keyFile:

taskQueue: trunkline
# Turn off for a namespace that lacks TrunklineKind, TrunklinePath and TrunklineRequester and cannot be given them.
searchAttributes: true
# How many pushes and proposals each gateway keeps at work. The rest wait in order, and one that is slow makes way.
pushesAtOnce: 16

worker:
  workflowTaskSlots: 64
  localActivitySlots: 128
  activitySlots: 64
  cachedWorkflows: 512
  # These two bound how long a killed worker's pushes wait for another worker.
  workflowTaskTimeout: 3s
  stickyTimeout: 1s
  shutdownGrace: 10s

steps:
  # Local activities: check, admit, claim and land.
  local:
    startToCloseTimeout: 2m
    retry: { initialInterval: 100ms, maximumInterval: 1s }
  # Ordinary activities, which send heartbeats: imports, upkeep, worktrees and webhooks.
  long:
    startToCloseTimeout: 12h
    # How long a killed worker's activity waits for another. With an address of Temporal Cloud the default is 1m.
    heartbeatTimeout: 5s
    retry: { initialInterval: 200ms, maximumInterval: 10s }

# How often each upkeep workflow runs, or `off`.
schedules:
  reap: 30s
  audit: 1h
  expire: 1h
  repack: 5m
  gc: 1d

# The Temporal that `trunkline serve` starts. With no ports it takes free ones.
embedded:
  port:
  uiPort:
  sqlitePragmas:
    journal_mode: WAL
    synchronous: NORMAL
  dynamicConfig:
    system.enableEagerWorkflowStart: true
    # At the default rate every task waits for a 50 ms tick.
    history.transferProcessorMaxPollRPS: 1000
    history.hostLevelCacheMaxSize: 1000

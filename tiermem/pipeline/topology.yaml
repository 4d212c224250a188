# The default pipeline. A topology.yaml in the memory folder changes nodes by id and adds others.
types:
  memory: tiermem.pipeline.storing:MemoryNode
  summariser: tiermem.pipeline.summariser:Summariser

nodes:
  - id: summariser
    type: summariser
  - id: memory
    type: memory
  - id: inbox
    type: memory
    watch: ["inbox/event_*.json"]
    config: {timeout: 3600}

"""The rules by which memories are written, move between tiers, and leave."""

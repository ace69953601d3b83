"""The policy behind `uvkbench doctor --self-test`: try on a device what the harness assumes of it."""

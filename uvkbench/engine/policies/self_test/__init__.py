"""`uvkbench doctor --self-test`: test on a device each thing that uvkbench assumes of it."""

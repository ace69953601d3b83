"""`uvkbench new --from`: writes a first benchmark for a shader, from what the shader declares."""

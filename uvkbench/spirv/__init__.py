"""What a SPIR-V module declares and needs, read with SPIRV-Tools."""

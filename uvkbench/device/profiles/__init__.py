"""Devices that are described by Vulkan Profiles JSON files."""

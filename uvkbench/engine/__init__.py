"""The stages that take a kernel to a result, and the policies over them. Nothing here knows pytest."""

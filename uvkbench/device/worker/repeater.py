"""Commands that are recorded once and submitted again and again, to keep a GPU busy and so at its full clock."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import vulkan as vk

from uvkbench.device.worker.memory import owned


def require_success(result: int, timeout: float) -> None:
    """Raise the exception for the VkResult of a submit or a wait, unless it is success."""
    if result == vk.VK_TIMEOUT:
        raise TimeoutError(f"the device did not finish within {timeout:g} s")
    if result:
        raise vk.exception_codes[result]


class Repeater:
    """With two `copies`, one is submitted while the other runs, so the GPU never waits for the processor."""

    def __init__(self, device: Any, family: int, record: Callable[[Any], None], copies: int, timeout: float) -> None:
        self._device, self._queue, self._timeout = device, vk.vkGetDeviceQueue(device, family, 0), timeout
        self._owner = ExitStack()
        pool = owned(self._owner, device, "CommandPool", vk.VkCommandPoolCreateInfo(queueFamilyIndex=family))
        wanted = vk.VkCommandBufferAllocateInfo(commandPool=pool, commandBufferCount=copies)
        done = vk.VkFenceCreateInfo(flags=vk.VK_FENCE_CREATE_SIGNALED_BIT)
        self._copies = []
        for commands in vk.vkAllocateCommandBuffers(device, wanted):
            record(commands)
            fence = vk.ffi.new("VkFence[]", [owned(self._owner, device, "Fence", done)])
            self._copies.append((vk.VkSubmitInfo(pCommandBuffers=[commands]), fence))

    def step(self) -> None:
        """Submit each copy once. The last of several is still running afterwards.

        It always makes the same Vulkan calls, since an agent repeats them from one recording.
        """
        for number in range(len(self._copies)):
            self._submit(number)
            self._wait_for((number + 1) % len(self._copies))

    def follow(self) -> None:
        """Queue the last of several copies again, behind other work that has just been submitted."""
        if len(self._copies) > 1:
            self.wait()
            self._submit(-1)

    def wait(self) -> None:
        """Wait until no copy is running."""
        self._wait_for(-1)

    def close(self) -> None:
        self.wait()
        self._owner.close()

    def _submit(self, number: int) -> None:
        info, fence = self._copies[number]
        vk.lib.vkResetFences(self._device, 1, fence)
        require_success(vk.lib.vkQueueSubmit(self._queue, 1, vk.ffi.addressof(info), fence[0]), self._timeout)

    def _wait_for(self, number: int) -> None:
        result = vk.lib.vkWaitForFences(self._device, 1, self._copies[number][1], True, int(self._timeout * 1e9))
        require_success(result, self._timeout)

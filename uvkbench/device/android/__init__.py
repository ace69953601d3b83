"""The device `adb://[SERIAL]`: a stock Android phone, reached through adb."""

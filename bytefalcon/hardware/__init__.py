"""The choice of device and precision, and the audit of both."""

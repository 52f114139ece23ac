"""The one exception that users see."""

from importlib.util import find_spec


class UserError(Exception):
    """Something the user can put right. The message is one sentence that ends with the remedy."""


class DeviceFault(UserError):
    """One kind of network does not run on this device. Others still may."""


def require_extra(extra: str, *packages: str) -> None:
    if missing := [package for package in packages if find_spec(package) is None]:
        raise UserError(f"The {extra} extra is not installed; run `pip install {' '.join(missing)}`.")

"""The failures that are not the user's mistake."""


class ServiceError(Exception):
    """The work could not be finished: a broker, a worker or a disk let it down."""


class StorageTrouble(ServiceError):
    """The dice cannot be stored just now, as when a disk is full. This may pass."""

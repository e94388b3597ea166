"""Values that are computed when they are first read."""

from collections.abc import Callable, Iterator, Mapping


class Lazy[T](Mapping[str, T]):
    """A mapping whose callable values are called once, on first use. It pickles as its values."""

    def __init__(self, items: Mapping[str, T | Callable[[], T]]) -> None:
        self._items = dict(items)

    def __getitem__(self, key: str) -> T:
        value = self._items[key]
        if callable(value):
            value = self._items[key] = value()
        return value

    def __contains__(self, key: object) -> bool:
        return key in self._items

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __reduce__(self) -> tuple[type, tuple[dict[str, T]]]:
        return Lazy, (dict(self),)

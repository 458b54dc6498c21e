"""A prompt cache that never expires."""

from itertools import accumulate

from .request import Usage, tokens_in

#: How many blocks before a cache mark are searched for an earlier entry.
LOOKBACK = 20


class PrefixCache:
    def __init__(self):
        #: Providers cache no prefix shorter than this.
        self.minimum = 1024
        self._keys = set()

    def use(self, request, marked_only):
        """Read and write the cache. With `marked_only`, a prefix is kept only where the request asks."""
        prefix = request.prefix
        keys = list(accumulate(prefix, lambda key, block: hash((key, block.text)), initial=request.model))
        tokens = list(accumulate(map(tokens_in, prefix), initial=0))
        written = searched = range(len(keys))
        if marked_only:
            written = request.cache_marks
            searched = [place for mark in written for place in range(max(0, mark - LOOKBACK), mark + 1)]
        written = [place for place in written if tokens[place] >= self.minimum]
        read = max((tokens[place] for place in searched if keys[place] in self._keys), default=0)
        self._keys.update(keys[place] for place in written)
        stored = max((tokens[place] for place in written), default=0) if marked_only else 0
        return Usage(tokens[-1], 0, read, max(0, stored - read))

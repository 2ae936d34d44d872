"""Which copy of the rule serves a round (BOLD, of Joulani, György and Szepesvári 2013)."""

from mixable.api import Constant, Matrix, Member, State, kernel
from mixable.api.component import Component
from mixable.learning.roster import Copy, Roster


class Pool(Component):
    """The copies' states are the rows of `copies`. The caller keeps a fresh row to spare."""

    copy = Member(Copy, apart=True)
    # One copy serves every round, however many outcomes it is waiting for.
    single = Constant(bool)
    packs = Constant(bool)

    size = State()
    free = State()
    # No copy before this one is free.
    first_free = State()
    # The copy that served or learnt last.
    latest = State()
    # The copy whose pack can take more rounds with the cutoff `pack_cutoff`, or -1.
    filling = State(start=-1.0)
    pack_cutoff = State()

    @kernel
    def may_grow(self) -> bool:
        return not (self.free or (self.single and self.size))

    @kernel
    def joins_pack(self, copies: Matrix, cutoff: float) -> bool:
        if self.filling < 0 or cutoff != self.pack_cutoff:
            return False
        copy = self.copy.with_state(copies[int(self.filling)])
        return bool(copy.pack_size < copy.pack_capacity)

    @kernel
    def take(self, copies: Matrix, roster: Roster, faded: float, cutoff: float, size: int) -> int:
        """Give a round a copy: its pack's, or else the first that is free, or else a new one."""
        if self.joins_pack(copies, cutoff):
            index = int(self.filling)
            copy = self.copy.with_state(copies[index])
            # Nothing has been learnt from this pack yet, so a newcomer can still come in.
            copy.catch_up(roster, faded)
        else:
            index = self._first_free(copies, faded)
            copy = self.copy.with_state(copies[index])
            copy.catch_up(roster, faded)
            copy.pack_size = 0.0
            if self.packs and not self.single:
                copy.pack_capacity = copy.rule.open_pack(size)
                self.filling, self.pack_cutoff = index, cutoff
        copy.pack_size += 1
        copy.open_tickets += 1
        self.latest = index
        return index

    @kernel
    def _first_free(self, copies: Matrix, faded: float) -> int:
        if self.single and self.size:
            return 0
        if self.free:
            index = int(self.first_free)
            while self.copy.with_state(copies[index]).open_tickets:
                index += 1
            self.free -= 1
            self.first_free = index + 1
            return index
        fresh = self.copy.with_state(copies[int(self.size)])
        fresh.faded = faded
        fresh.rule.start()
        self.size += 1
        return int(self.size) - 1

    @kernel
    def give_back(self, copies: Matrix, index: int, roster: Roster, faded: float) -> None:
        """One of a copy's tickets has been settled or has expired."""
        copy = self.copy.with_state(copies[index])
        copy.open_tickets -= 1
        if self.filling == index:
            self.filling = -1.0
        if self.packs and (self.single or not copy.open_tickets):
            copy.rule.close_pack()
        if not (self.single or copy.open_tickets):
            self.first_free = min(self.first_free, index) if self.free else index
            self.free += 1
            if copy.version != roster.version:
                copy.catch_up(roster, faded)

    @kernel
    def announce(self, copies: Matrix, roster: Roster, faded: float) -> None:
        """Tell the copies that can hear it that the roster has changed."""
        for index in range(int(self.size)):
            copy = self.copy.with_state(copies[index])
            if self.single or not copy.open_tickets:
                copy.catch_up(roster, faded)

# A model's calls for labels that arrive at any later time.

cdef class TicketModel(Model):
    def issue(self, ticket, x=ABSENT):
        """Predict a row whose label will come later: `issue(ticket, x)`, or `issue(ticket)`.

        The model keeps the row until `resolve` or `cancel`. It then judges its intervals and its
        choices by what it issued here, and learns more cautiously the more rows wait. A model with
        a `delay`, a `season` or a `horizon` counts in rows, and takes no tickets.

        Args:
            ticket: any int that is not open, such as an order's number.
            x: the features, as in `step`. A `Tracker` whose `dim` is still open gets one column.

        Returns:
            What `predict` would.

        Examples:
            >>> model = ff.Single(ff.Ridge(reg=1.0), ff.SquaredError(), 1)
            >>> model.issue(7001, [1.0]), model.issue(7002, [2.0])
            (0.0, 0.0)
            >>> model.resolve(7002, 5.0)
            >>> model.issue(7003, [1.0]), model.pending
            (2.0, [7001, 7003])
        """
        cdef Row row = bare_row(NULL, NULL, 1.0)
        ticket = checked_ticket(ticket)
        self.enter()
        try:
            if self.read(x, ABSENT, &row):
                self.inspector.check(&row, 0)
                self.open_queue().open(ticket, &row, self.row_prediction())
                return self.boxed_prediction(self.predictor.shape.outputs == 1)
        finally:
            unlock(&self.busy)
        return self._issue_converted(ticket, *given(x, ABSENT))

    def resolve(self, ticket, y, weight=1.0):
        """Learn the row of an open ticket, and close it. Tickets resolve in any order.

        Args:
            ticket: the one that `issue` was given.
            y: the label, as in `step`.
            weight: how much the row counts, as in `step`.

        Raises:
            ValueError: if the ticket is not open, or the label is bad. Nothing then changes.

        Examples:
            >>> model = ff.Tracker()
            >>> prediction = model.issue(1)
            >>> model.resolve(1, 3.0)
            >>> model.predict(), model.pending
            (3.0, [])
        """
        cdef double number
        cdef double* label
        ticket = checked_ticket(ticket)
        self.enter()
        try:
            self.require_open(ticket)
            label = self.row_numbers + self.predictor.shape.inputs
            if read_row(y, self.predictor.shape.observed, label) and read_number(weight, &number):
                self.delayed.close(ticket, label, number)
                return
        finally:
            unlock(&self.busy)
        self._resolve_converted(ticket, y, weight)

    def cancel(self, ticket):
        """Close an open ticket whose label will never come. Its row counts as a skipped one.

        Args:
            ticket: the one that `issue` was given.

        Examples:
            >>> model = ff.Tracker()
            >>> prediction = model.issue(1)
            >>> model.cancel(1)
            >>> model.rounds, model.pending
            (0, [])
        """
        ticket = checked_ticket(ticket)
        self.enter()
        try:
            self.require_open(ticket)
            self.delayed.close(ticket, NULL, 0.0)
        finally:
            unlock(&self.busy)

    @property
    def pending(self):
        """The open tickets, oldest first, as a new list. Rows that wait from `run` have none."""
        with cython.critical_section(self):
            return [] if self.delayed is None else list(self.delayed.tickets)

    @cython.final
    cdef int require_open(self, ticket) except -1:
        if self.delayed is None or ticket not in self.delayed.tickets:
            raise ValueError(f"ticket {ticket} is not open: it was never issued, or is closed")
        return 0


cdef object checked_ticket(ticket):
    if type(ticket) is int:
        return ticket
    if isinstance(ticket, (bool, np.timedelta64)) or not isinstance(ticket, (int, np.integer)):
        raise TypeError(f"a ticket must be an int, not {ticket!r:.80}")
    return int(ticket)

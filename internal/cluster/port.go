package cluster

import (
	"errors"
	"fmt"
	"net"
)

// errNoPort keeps a member out of the database while it cannot listen on its address.
var errNoPort = errors.New("this member stays out of the database, since it may be a clone of one that runs elsewhere")

// listen binds the member's address, or notes why it cannot and returns nil.
func (s *session) listen() net.Listener {
	listener, err := listen(s.self.Address)
	if err != nil {
		err = fmt.Errorf("%w; %s", err, newAddressAdvice)
	}
	s.listenErr.note(err, s.log, "other members cannot reach this one")
	return listener
}

// serve answers on the listener, if there is one.
func (s *session) serve(listener net.Listener) {
	if listener != nil && !s.spawn(func() { _ = s.server.ServeTLS(listener, "", ""); closeListener(listener) }) {
		closeListener(listener)
	}
}

func (s *session) listening() bool { return s.listenErr.get() == nil }

// reachable also notices an address that was taken from the machine, which a listener does not.
func (s *session) reachable() bool { return s.listening() && checkHeld(s.self.Address) == nil }

// checkPort fails if the others know this member by an address that it does not have.
// Only one machine has it, so of two with the same state directory only one votes and writes.
func (s *session) checkPort() error {
	if err := s.listenErr.get(); err != nil && len(s.others()) > 0 {
		return fmt.Errorf("%w: %w", errNoPort, err)
	}
	return nil
}

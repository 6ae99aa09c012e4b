package wire

import (
	"errors"
	"maps"

	"github.com/jackc/pgx/v5/pgproto3"
)

// greet answers a client's start-up, and lends it a session.
// Connecting to the server would take longer than a schedule.
func (c *Conn) greet() error {
	settings, err := c.receiveStartup()
	if err != nil {
		return err
	}
	c.client, err = c.askForPassword()
	if err != nil {
		return err
	}
	if settings["replication"] != "" {
		c.client.currentGate().Unsupported("replication")
		return c.turnAway(featureNotSupported, "the explorer does not support replication")
	}

	delete(settings, "user")
	delete(settings, "database")
	c.session, err = c.proxy.sessions.lend(settings)
	if err != nil {
		return c.turnAway("08001", err.Error())
	}
	c.PID = c.session.pid
	c.Status = c.session.txStatus

	c.backend.Send(&pgproto3.AuthenticationOk{})
	for name, value := range c.session.greeting {
		c.backend.Send(&pgproto3.ParameterStatus{Name: name, Value: value})
	}
	c.backend.Send(&pgproto3.BackendKeyData{ProcessID: uint32(c.PID), SecretKey: make([]byte, 4)})

	// Once the client knows the connection, it may cut it and take the session away.
	if !c.client.add(c) {
		return errCut
	}
	return c.sayReady()
}

// A request to cancel a statement gets no answer, and may have no effect. Here it has none: it depends on timing.
var errCancelRequest = errors.New("a request to cancel")

func (c *Conn) receiveStartup() (settings map[string]string, _ error) {
	for {
		message, err := c.backend.ReceiveStartupMessage()
		if err != nil {
			return nil, err
		}
		switch m := message.(type) {
		case *pgproto3.StartupMessage:
			return maps.Clone(m.Parameters), nil
		case *pgproto3.CancelRequest:
			return nil, errCancelRequest
		}
		if _, err := c.socket.Write([]byte("N")); err != nil { // no encryption
			return nil, err
		}
	}
}

func (c *Conn) askForPassword() (*Client, error) {
	c.backend.Send(&pgproto3.AuthenticationCleartextPassword{})
	if err := c.backend.Flush(); err != nil {
		return nil, err
	}
	message, err := c.backend.Receive()
	if err != nil {
		return nil, err
	}
	answer, isPassword := message.(*pgproto3.PasswordMessage)
	if !isPassword {
		return nil, errCut
	}
	client := c.proxy.clientWith(answer.Password)
	if client == nil {
		return nil, c.turnAway("28P01", "the explorer knows no living process with this password; use its whole URL")
	}
	return client, nil
}

func (c *Conn) turnAway(code, why string) error {
	c.backend.Send(&pgproto3.ErrorResponse{Severity: "FATAL", Code: code, Message: why})
	return errors.Join(errCut, c.backend.Flush())
}

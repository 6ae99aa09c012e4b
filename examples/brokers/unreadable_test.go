//go:build unix

package main

import (
	"github.com/ThreeDotsLabs/watermill-redisstream/pkg/redisstream"
	"github.com/rabbitmq/amqp091-go"
	"github.com/redis/go-redis/v9"

	"example.com/bonuslab/shared/ledger"
	. "example.com/bonuslab/shared/pgtest"
	"example.com/bonuslab/shared/postgres"
)

// foreignSenders publish without Watermill, and return a part of each message that must be parked.
var foreignSenders = map[string]func(w world, address string) []string{
	"redis":    sendForeignEntries,
	"rabbitmq": sendForeignHeaders,
}

func sendForeignEntries(w world, address string) []string {
	client := redis.NewClient(&redis.Options{Addr: address})
	defer client.Close()
	for _, fields := range [][]string{
		{"temperature", "21\xff"},
		{redisstream.UUIDHeaderKey, "1", "metadata", "no msgpack", "payload", "its payload"},
	} {
		Check(w, client.XAdd(w.Context(), &redis.XAddArgs{Stream: topic, Values: fields}).Err())
	}
	return []string{`"temperature": "21\xff"`, `"payload": "its payload"`}
}

func sendForeignHeaders(w world, address string) []string {
	connection := Must(amqp091.Dial(address))(w)
	defer connection.Close()
	channel := Must(connection.Channel())(w)
	Check(w, channel.Confirm(false))
	_, event := w.newUser()
	for _, foreign := range []amqp091.Publishing{
		{Headers: amqp091.Table{"attempt": 3}, Body: event},
		{Headers: amqp091.Table{"_watermill_message_uuid": true}, Body: []byte("\x00\xff")},
		{Body: []byte("no headers")},
	} {
		confirmation := Must(channel.PublishWithDeferredConfirm("", topic, false, false, foreign))(w)
		Equal(w, "confirmed", confirmation.Wait(), true)
	}
	return []string{"\"attempt\": 3\n\n" + string(event), "true\n\n\x00\xff", "no headers"}
}

// goesOnAfter wants a message that follows some foreign ones to be handled, and those to be parked.
func (w world) goesOnAfter(parts []string) {
	user, payload := w.newUser()
	w.publish(payload)
	w.grantedOnce(ledger.Recorded, user)
	for _, part := range parts {
		Eventually(w, "parked: "+part, func() bool {
			return Must(postgres.One[bool](w.Context(), w.db, `
				SELECT count(*) = 1 FROM ledger_parked JOIN ledger_inbox i ON i.number = inbox
				WHERE position($1 IN payload) > 0`, []byte(part)))(w)
		})
	}
}

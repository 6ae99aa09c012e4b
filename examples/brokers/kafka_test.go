//go:build unix

package main

import (
	"errors"
	"sync/atomic"
	"testing"

	"github.com/IBM/sarama"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	. "example.com/bonuslab/shared/pgtest"
)

func TestKafkasPublisherAsksForAllReplicas(t *testing.T) {
	t.Parallel()
	cluster := Must(kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, topic)))(t)
	defer cluster.Close()
	var acks atomic.Int32
	cluster.ControlKey(kmsg.Produce.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		acks.Store(int32(request.(*kmsg.ProduceRequest).Acks))
		return nil, nil, false // the cluster answers as usual
	})
	publisher, subscriber, err := openKafka(cluster.ListenAddrs()[0])
	Check(t, err)
	defer func() { Check(t, errors.Join(subscriber.Close(), publisher.Close())) }()

	Check(t, publisher.Publish(topic, message.NewMessage("1", []byte("{}"))))

	Equal(t, "acks", sarama.RequiredAcks(acks.Load()), sarama.WaitForAll)
}

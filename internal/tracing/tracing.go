// Package tracing carries W3C trace context, and makes the spans of messages as
// OpenTelemetry's messaging conventions describe them.
package tracing

import (
	"context"
	"fmt"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// Under makes the next span a child of the one that a traceparent and a tracestate name.
func Under(ctx context.Context, parent, state string) context.Context {
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": parent, "tracestate": state})
}

// Of returns the traceparent and the tracestate that name the span in ctx. Without a span they are empty.
func Of(ctx context.Context) (parent, state string) {
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier["traceparent"], carrier["tracestate"]
}

// Tracer makes this program's spans.
func Tracer() trace.Tracer { return otel.Tracer("bonuslab") }

// Publish begins the span of a message on its way to the bus.
func Publish(ctx context.Context, system, topic, id string) trace.Span {
	return start(ctx, "publish", "send", system, topic, id, trace.WithSpanKind(trace.SpanKindProducer))
}

// Process begins the span of a message that a group is handling.
func Process(ctx context.Context, system, topic, id, group string, began time.Time) trace.Span {
	return start(ctx, "process", "process", system, topic, id,
		trace.WithSpanKind(trace.SpanKindConsumer),
		trace.WithTimestamp(began),
		trace.WithLinks(trace.LinkFromContext(ctx)),
		trace.WithAttributes(attribute.String("messaging.consumer.group.name", group)),
	)
}

func start(
	ctx context.Context, operation, operationType, system, topic, id string, options ...trace.SpanStartOption,
) trace.Span {
	options = append(options, trace.WithAttributes(
		attribute.String("messaging.system", system),
		attribute.String("messaging.destination.name", topic),
		attribute.String("messaging.operation.name", operation),
		attribute.String("messaging.operation.type", operationType),
		attribute.String("messaging.message.id", id),
	))
	_, span := Tracer().Start(ctx, operation+" "+topic, options...)
	return span
}

// End ends a span, as failed unless err is nil.
func End(span trace.Span, err error) {
	if err != nil {
		span.SetAttributes(attribute.String("error.type", fmt.Sprintf("%T", err)))
		span.SetStatus(codes.Error, err.Error())
	}
	span.End()
}

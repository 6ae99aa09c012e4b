package service

import (
	"context"
	"fmt"
	"os"
	"strings"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
)

// ExportTraces sends spans over OTLP/HTTP if the standard variables ask for that.
// The function that it returns flushes them. The serve command calls it.
func ExportTraces(ctx context.Context, service string) (flush func(context.Context) error, err error) {
	if !exportIsAsked() {
		return func(context.Context) error { return nil }, nil
	}
	named := resource.WithAttributes(attribute.String("service.name", service))
	about, err := resource.New(ctx, named, resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("read OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return nil, fmt.Errorf("set up the trace exporter: %w", err)
	}
	provider := sdk.NewTracerProvider(sdk.WithBatcher(exporter), sdk.WithResource(about))
	otel.SetTracerProvider(provider)
	return provider.Shutdown, nil
}

func exportIsAsked() bool {
	read := func(name string) string { return strings.ToLower(strings.TrimSpace(os.Getenv("OTEL_" + name))) }
	if read("SDK_DISABLED") == "true" {
		return false
	}
	if exporters := read("TRACES_EXPORTER"); exporters != "" {
		return strings.Contains(exporters, "otlp") // the only one that is built in
	}
	return read("EXPORTER_OTLP_ENDPOINT")+read("EXPORTER_OTLP_TRACES_ENDPOINT") != ""
}

package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// drawChart draws the drain rates of a saved report: a bar for the median, a line for the spread.
func drawChart(saved []byte) ([]byte, error) {
	var r report
	if err := json.Unmarshal(saved, &r); err != nil {
		return nil, err
	}
	bars := slices.DeleteFunc(r.Measures, func(m *measure) bool { return !strings.HasPrefix(m.Name, drainPrefix) })
	most := 1.0
	for _, m := range bars {
		most = max(most, slices.Max(m.Runs))
	}
	x := func(value float64) float64 { return 230 + 400*value/most }
	svg := fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 %d" font-family="sans-serif" font-size="15">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="10" y="24" font-weight="bold">Events a second, draining 30,000 (median and spread)</text>
`, 50+34*len(bars))
	for i, m := range bars {
		y, colour := 42+34*i, "#aab0bd"
		if strings.HasPrefix(m.Name, drainPrefix+"bonus") {
			colour = "#5b7cf0"
		}
		svg = fmt.Appendf(svg, `<text x="220" y="%d" text-anchor="end">%s</text><rect x="230" y="%d" width="%.0f" height="24" fill="%s"/>`+
			`<path d="M%.0f %dH%.0f" stroke="#000" stroke-width="2"/><text x="%.0f" y="%[1]d">%[10]s</text>`+"\n",
			y+17, strings.TrimPrefix(m.Name, drainPrefix), y, x(m.Median)-230, colour,
			x(slices.Min(m.Runs)), y+12, x(slices.Max(m.Runs)), x(slices.Max(m.Runs))+8, number(m.Median))
	}
	return append(svg, "</svg>\n"...), nil
}

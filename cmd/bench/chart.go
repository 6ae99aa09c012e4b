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

	svg := fmt.Appendf(nil, chartHead, 50+34*len(bars))
	for i, m := range bars {
		colour := "#aab0bd"
		if strings.HasPrefix(m.Name, drainPrefix+"bonus") {
			colour = "#5b7cf0"
		}
		name := strings.TrimPrefix(m.Name, drainPrefix)
		y := 42 + 34*i
		lowest := x(slices.Min(m.Runs))
		highest := x(slices.Max(m.Runs))

		svg = fmt.Appendf(svg, `<text x="220" y="%d" text-anchor="end">%s</text>`, y+17, name)
		svg = fmt.Appendf(svg, `<rect x="230" y="%d" width="%.0f" height="24" fill="%s"/>`, y, x(m.Median)-230, colour)
		svg = fmt.Appendf(svg, `<path d="M%.0f %dH%.0f" stroke="#000" stroke-width="2"/>`, lowest, y+12, highest)
		svg = fmt.Appendf(svg, `<text x="%.0f" y="%d">%s</text>`+"\n", highest+8, y+17, number(m.Median))
	}
	return append(svg, "</svg>\n"...), nil
}

const chartHead = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 %d" font-family="sans-serif" font-size="15">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="10" y="24" font-weight="bold">Events a second, draining 30,000 (median and spread)</text>
`

// Timer prints how many seconds the searches of the zoo's right handlers take together.
// Its arguments are a PostgreSQL's URL, and the faults to switch off.
//
// The benchmark runs it. It is a program so that it can also be built in a checkout of an older release.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"example.com/bonuslab/internal/zoo"
	"example.com/bonuslab/shared/explore"
)

func main() {
	if len(os.Args) < 2 {
		log.Fatal("usage: timer POSTGRES_URL [FAULT]...")
	}
	began := time.Now()
	for _, right := range zoo.Right() {
		for _, fault := range os.Args[2:] {
			right.Subject.Bounds.Without = append(right.Subject.Bounds.Without, explore.Fault(fault))
		}
		result, err := explore.Search(context.Background(), os.Args[1], right.Subject)
		if err != nil || !result.Holds {
			log.Fatalln(right.Name, result, err)
		}
	}
	fmt.Println(time.Since(began).Seconds())
}

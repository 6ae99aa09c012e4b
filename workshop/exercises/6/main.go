//go:build exercise

// Exercise 6. Edit exercise.go; the README has the task.
package main

import "example.com/bonuslab/workshop/exercises"

func main() { exercises.NewestWins(handle) }

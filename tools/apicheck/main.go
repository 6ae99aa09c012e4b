// Apicheck runs apidiff on two checkouts of a module, and fails if a program
// written against the first would not compile against the second.
//
//	go run . RELEASE_FOLDER TODAYS_FOLDER
package main

import (
	"errors"
	"fmt"
	"go/types"
	"log"
	"os"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Print("usage: apicheck RELEASE_FOLDER TODAYS_FOLDER")
		os.Exit(2)
	}
	breaks, err := compare(os.Args[1], os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	if len(breaks) > 0 {
		log.Fatal(strings.Join(breaks, "\n"))
	}
	fmt.Println("No exported name is broken.")
}

func compare(releaseFolder, todaysFolder string) (breaks []string, _ error) {
	release, releaseErr := load(releaseFolder)
	today, todayErr := load(todaysFolder)
	if err := errors.Join(releaseErr, todayErr); err != nil {
		return nil, err
	}
	undoMoves(release, today)
	for _, change := range apidiff.ModuleChanges(release, today).Changes {
		if !change.Compatible {
			breaks = append(breaks, change.Message)
		}
	}
	return breaks, nil
}

// load reads the packages that another module can import.
func load(folder string) (*apidiff.Module, error) {
	all, err := packages.Load(&packages.Config{Dir: folder, Mode: packages.LoadTypes | packages.NeedModule}, "./...")
	if err != nil {
		return nil, err
	}
	if packages.PrintErrors(all) > 0 || len(all) == 0 {
		return nil, fmt.Errorf("%s holds no module that compiles", folder)
	}
	module := &apidiff.Module{Path: all[0].Module.Path}
	for _, p := range all {
		if p.Name != "main" && !slices.Contains(strings.Split(p.PkgPath, "/"), "internal") {
			module.Packages = append(module.Packages, p.Types)
		}
	}
	return module, nil
}

// undoMoves gives a type that has moved behind an alias its old package and name
// again. apidiff would report the move itself, and not look at its fields and methods.
func undoMoves(release, today *apidiff.Module) {
	for _, now := range today.Packages {
		i := slices.IndexFunc(release.Packages, func(p *types.Package) bool { return p.Path() == now.Path() })
		if i < 0 {
			continue
		}
		for _, name := range now.Scope().Names() {
			was, _ := release.Packages[i].Scope().Lookup(name).(*types.TypeName)
			is, _ := now.Scope().Lookup(name).(*types.TypeName)
			if was == nil || is == nil || was.IsAlias() || !is.IsAlias() {
				continue
			}
			if target := movedTo(is.Type().(*types.Alias)); target != nil {
				*is = *types.NewTypeName(is.Pos(), now, name, target)
				*target.Obj() = *is
				moveMethods(target, now)
			}
		}
	}
}

// movedTo returns the defined type that an alias stands for, if it passes its
// type parameters on as they are.
func movedTo(alias *types.Alias) *types.Named {
	target, named := types.Unalias(alias).(*types.Named)
	if !named || !slices.EqualFunc(slices.Collect(target.TypeArgs().Types()), slices.Collect(alias.TypeParams().TypeParams()),
		func(argument types.Type, parameter *types.TypeParam) bool { return argument == parameter }) {
		return nil
	}
	return target.Origin()
}

// moveMethods takes a type's methods along. Unexported ones count only in its own package.
func moveMethods(t *types.Named, to *types.Package) {
	methods := t.Methods()
	if declared, ok := t.Underlying().(*types.Interface); ok {
		methods = declared.ExplicitMethods()
	}
	for m := range methods {
		*m = *types.NewFunc(m.Pos(), to, m.Name(), m.Signature())
	}
}
